//! A follow-up's request is one that the provider's cache can serve.

use serde_json::{Value, json};

use crate::support::{ANSWER, Lab, ROOT, Request, assert_has, prompt_blocks};

on!(a_follow_up_starts_with_what_was_cached_cold_or_warm: claude codex gemini pi);

/// Every block of a request in the order in which it is cached, each with its mark.
fn blocks(request: &Request) -> Vec<(Value, Option<Value>)> {
    let each = |it: &Value| it.as_array().cloned().unwrap_or_else(|| vec![it.clone()]);
    let head = ["tools", "system", "systemInstruction", "instructions"];
    let head = head
        .iter()
        .flat_map(|key| each(&request.body[key]).into_iter().map(|it| (json!(*key), it)));
    let turns = request.turns().iter().flat_map(|turn| {
        let parts = ["content", "parts", "tools"].iter().find_map(|key| turn.get(key)).unwrap();
        each(parts).into_iter().map(|part| (turn["role"].clone(), part))
    });
    let unmarked = |(role, mut part): (Value, Value)| {
        let mark = part.as_object_mut().and_then(|it| it.remove("cache_control"));
        (json!([role, part]), mark)
    };
    head.chain(turns).map(unmarked).collect()
}

/// The blocks up to btw's last, which is marked where the API has marks.
fn cached(request: &Request) -> Vec<Value> {
    let mut blocks = blocks(request);
    let last = prompt_blocks(request).pop().unwrap();
    let end = blocks.iter().rposition(|(block, _)| block[1]["text"] == last).unwrap();
    if request.body["messages"].is_array() {
        let marks: Vec<_> = blocks.iter().filter_map(|(_, mark)| mark.as_ref()).collect();
        assert!(blocks[end].1.is_some(), "the prompt's end has no mark");
        assert!(
            marks.len() <= 4 && marks.iter().all(|it| it["ttl"] == marks[0]["ttl"]),
            "{marks:?}"
        );
    }
    blocks.drain(..=end).map(|(block, _)| block).collect()
}

async fn ask(lab: &Lab, provider: &str, question: &str) -> (Request, bool) {
    let log = format!("{ROOT}/tests/fixtures/claude.jsonl");
    let args = ["ask", "--json", "--follow-up", "--provider", provider, "-s", &log, question];
    let answer = lab.btw(&args).await.chunks();
    assert_eq!(answer.response(), ANSWER);
    (lab.api.requests().pop().unwrap(), answer.was_warm())
}

#[track_caller]
fn assert_continues(earlier: &Request, later: &Request) {
    let (before, mut after) = (cached(earlier), cached(later));
    let added = after.pop().unwrap();
    assert_eq!(after, before);
    assert_has(added.to_string(), "Answer only this follow-up");
    assert_eq!(later.body["prompt_cache_key"], earlier.body["prompt_cache_key"]);
    assert_eq!(later.headers.get("session-id"), earlier.headers.get("session-id"));
    assert_eq!(later.body["prompt_cache_key"].is_string(), later.provider == "codex");
    assert_eq!(later.tools(), [] as [&str; 0]);
}

async fn a_follow_up_starts_with_what_was_cached_cold_or_warm(provider: &str) {
    let lab = Lab::new().await;
    let (first, _) = ask(&lab, provider, "why 🦀 sqlx?").await;
    let server = lab.serve().await;
    let (second, was_warm) = ask(&lab, provider, "and the tests?").await;
    assert!(!was_warm);
    assert_continues(&first, &second);
    let (third, was_warm) = ask(&lab, provider, "and then?").await;
    assert!(was_warm);
    assert_continues(&second, &third);
    server.stop().await;
}

#[tokio::test]
async fn claudes_marks_last_equally_long_and_there_are_none_with_the_cache_off() {
    let mut lab = Lab::new().await;
    lab.sandbox.env.remove("ANTHROPIC_API_KEY");
    lab.sandbox.env.insert("CLAUDE_CODE_OAUTH_TOKEN".into(), "made-up".into());
    let set =
        |env| lab.sandbox.configure("home/.claude/settings.json", json!({"env": env})).unwrap();
    set(json!({"CLAUDE_CODE_PROMPT_CACHE_TTL": "1h"}));
    let (first, _) = ask(&lab, "claude", "why?").await;
    assert_continues(&first, &ask(&lab, "claude", "and then?").await.0);
    set(json!({"DISABLE_PROMPT_CACHING": "1"}));
    assert!(blocks(&ask(&lab, "claude", "so?").await.0).iter().all(|(_, mark)| mark.is_none()));
}

#[tokio::test]
async fn a_codex_that_will_not_seal_a_fork_answers_on_a_new_thread() {
    let lab = Lab::new().await;
    for wrapper in [
        "unset CODEX_EXEC_SERVER_URL; exec codex \"$@\"",
        "[ \"$1\" = app-server ] || exec codex \"$@\"; sed -u s/origin.jsonl/gone/ | codex \"$@\"",
    ] {
        lab.install_only("codex", &lab.script("codex", wrapper));
        assert_eq!(lab.ask("codex", &["why?"]).await.response(), ANSWER);
    }
    let requests = lab.api.requests();
    assert!(requests.iter().all(|it| it.tools().is_empty()));
    assert_ne!(requests[0].body["prompt_cache_key"], requests[1].body["prompt_cache_key"]);
}
