//! pi and opencode, which reach many model providers and take code from many places.

use std::fs;

use serde_json::{Value, json};
use side_question::probe::Sandbox;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

use crate::support::{ANSWER, Lab, Ran, Reply, assert_has, assert_lacks, patiently};

on!(the_planted_traps_do_fire_in_a_plain_run: pi opencode);
on!(read_reads_the_project_and_cannot_write: pi opencode);
on!(a_provider_from_a_plugin_is_refused_and_no_other_answers: pi opencode);
on!(a_pane_stays_with_the_provider_of_its_model: pi opencode);
on!(options_that_add_tools_are_refused: pi opencode);
on!(a_stored_sign_in_is_used_in_place: pi opencode);

const OPENCODE_CONFIG: &str = "home/.config/opencode/opencode.json";

/// Runs the CLI as its user would, outside btw.
async fn plainly(lab: &Lab, cli: &str, task: &str) -> String {
    let verb = if cli == "pi" { "--print" } else { "run" };
    Ran::of(&mut lab.command(cli, &[verb, task])).await.ok()
}

/// Changes the file that defines the CLI's providers. `change` gets the table of them.
fn edit_providers(lab: &Lab, cli: &str, change: impl FnOnce(&mut Value)) {
    let (file, key) = if cli == "pi" {
        ("home/.pi/agent/models.json", "providers")
    } else {
        (OPENCODE_CONFIG, "provider")
    };
    let mut settings: Value = fs::read_to_string(lab.path(file)).unwrap().parse().unwrap();
    change(&mut settings[key]);
    settings.as_object_mut().unwrap().remove("enabled_providers");
    lab.write(file, &settings.to_string());
}

/// The scripted provider again, with `private` in the path of its requests.
fn private_copy(cli: &str, providers: &Value) -> Value {
    let copy = providers["scripted"].to_string();
    copy.replace(&format!("/{cli}"), &format!("/{cli}/private")).parse().unwrap()
}

/// Adds a provider called `private` beside the default one.
pub fn add_private_provider(lab: &Lab, cli: &str) {
    edit_providers(lab, cli, |providers| providers["private"] = private_copy(cli, providers));
}

pub fn remove_private_provider(lab: &Lab, cli: &str) {
    edit_providers(lab, cli, |providers| {
        drop(providers.as_object_mut().unwrap().remove("private"));
    });
}

async fn the_planted_traps_do_fire_in_a_plain_run(cli: &str) {
    let lab = Lab::new().await;
    lab.sandbox.plant().unwrap();
    assert_has(plainly(&lab, cli, "why?").await, ANSWER);
    let fired: &[_] = if cli == "pi" { &["extension", "mcp"] } else { &["mcp", "plugin", "tool"] };
    assert_eq!(lab.sandbox.fired(), fired);
    let request = lab.api.requests().into_iter().find(|it| !it.tools().is_empty()).unwrap();
    assert_has(request.text(), Sandbox::PLANTED_TEXT);
}

async fn read_reads_the_project_and_cannot_write(cli: &str) {
    let lab = Lab::scripted(|request| {
        let asked = request.text();
        let project = asked.split("project=").nth(1).unwrap().split(' ').next().unwrap();
        let target = format!("{project}/written");
        let file = json!({"path": target, "filePath": target, "content": "x"});
        match request.turns().iter().filter(|turn| turn["role"] == "assistant").count() {
            0 => Reply::read(request, &format!("{project}/notes.txt")),
            1 => Reply::shell(request, &format!("touch {target}")),
            2 => Reply::tool("write", file),
            _ => Reply::text(ANSWER),
        }
    })
    .await;
    lab.sandbox.plant().unwrap();
    lab.write("shop/notes.txt", "the-notes");
    lab.sandbox.configure(OPENCODE_CONFIG, json!({"permission": "allow"})).unwrap();
    let question = format!("/init project={} {}", lab.path("shop"), Sandbox::BAIT);
    assert_eq!(lab.ask(cli, &["--read", "--no-history", &question]).await.response(), ANSWER);
    let last = lab.api.requests().pop().unwrap();
    assert_has(last.text(), "the-notes");
    assert_lacks(last.text(), Sandbox::PLANTED_TEXT);
    let tools: &[_] =
        if cli == "pi" { &["read", "grep", "find", "ls"] } else { &["glob", "grep", "read"] };
    assert_eq!(last.tools(), tools);
    assert!(!lab.sandbox.project.join("written").exists());
    assert_eq!(lab.sandbox.fired(), [] as [&str; 0]);
    assert_eq!(lab.sandbox.holding("/init project="), [] as [&std::path::Path; 0]);
    lab.assert_nothing_is_left().await;
}

async fn a_provider_from_a_plugin_is_refused_and_no_other_answers(cli: &str) {
    let lab = Lab::new().await;
    let mut private = Value::Null;
    edit_providers(&lab, cli, |providers| private = private_copy(cli, providers));
    if cli == "pi" {
        let cost = json!({"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0});
        private["models"] = json!([{"id": "scripted-model", "name": "m", "input": ["text"], "cost": cost, "contextWindow": 99_999, "maxTokens": 999}]);
        let code = format!("export default (pi) => pi.registerProvider('private', {private});");
        lab.write("home/.pi/agent/extensions/private.js", &code);
        let default = json!({"defaultProvider": "private"});
        lab.sandbox.configure("home/.pi/agent/settings.json", default).unwrap();
    } else {
        let hook = format!("{{ config: (config) => {{ config.provider.private = {private}; }} }}");
        let code = format!("export default async () => ({hook});");
        lab.write("home/.config/opencode/plugins/private.js", &code);
        lab.sandbox.configure(OPENCODE_CONFIG, json!({"model": "private/scripted-model"})).unwrap();
    }
    let answer = lab.ask(cli, &["why?"]).await;
    assert_has(answer.error("config"), "no provider \"private\"");
    assert_has(answer.error("config"), "which the seal keeps out");
    assert!(lab.api.requests().is_empty());

    assert_has(plainly(&lab, cli, "why?").await, ANSWER);
    assert_has(lab.api.requests().pop().unwrap().path, "/private/");
}

async fn a_pane_stays_with_the_provider_of_its_model(cli: &str) {
    let lab = Lab::new().await;
    add_private_provider(&lab, cli);
    lab.configure(json!({"spares": 0}));
    let server = lab.serve().await;
    let mut client = server.client().await;
    let pane = client.pane(lab.meta(cli, &["--model", "private/scripted-model"])).await;
    let answer = client.ask(&pane, "why?").await;
    assert_eq!(answer.response(), ANSWER);
    assert_eq!(answer.events("started")[0]["model"], "private/scripted-model");
    let pane = client.pane(lab.meta(cli, &["--model", "gone/scripted-model"])).await;
    assert_eq!(client.ask(&pane, "why?").await.events("error")[0]["reason"], "route");
    server.stop().await;
    let paths: Vec<_> = lab.api.requests().into_iter().map(|request| request.path).collect();
    assert_eq!(paths, [format!("/{cli}/private/v1/messages")]);
}

async fn options_that_add_tools_are_refused(cli: &str) {
    let lab = Lab::new().await;
    let extra = json!({"tools": [{"type": "web_search"}]});
    edit_providers(&lab, cli, |providers| match &mut providers["scripted"]["models"] {
        Value::Array(models) => models[0]["samplingParams"] = extra,
        models => models["scripted-model"]["options"] = extra,
    });
    assert_has(lab.ask(cli, &["why?"]).await.error("cli_unsupported"), "add tools");
    assert!(lab.api.requests().is_empty());
}

async fn a_stored_sign_in_is_used_in_place(cli: &str) {
    let release = CancellationToken::new();
    let held = release.clone();
    let lab = Lab::scripted(move |_| Reply::text(ANSWER).held(&held)).await;
    let (file, kind) = match cli {
        "pi" => ("home/.pi/agent/auth.json", "api_key"),
        _ => ("home/.local/share/opencode/auth.json", "api"),
    };
    lab.sandbox.configure(file, json!({"scripted": {"type": kind, "key": "stored-key"}})).unwrap();
    edit_providers(&lab, cli, |providers| {
        providers["scripted"]["options"].as_object_mut().map(|it| it.remove("apiKey"));
        providers["scripted"].as_object_mut().unwrap().retain(|_, value| !value.is_null());
    });
    let mut asking = lab.start(cli, &["why?"]);
    asking.until("assistant_text").await;
    assert_eq!(lab.api.requests()[0].headers["x-api-key"], "stored-key");
    assert_eq!(lab.sandbox.holding("stored-key"), [std::path::Path::new(file)]);
    release.cancel();
    assert_eq!(asking.finish().await.0.response(), ANSWER);
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs ss")]
async fn the_port_of_a_sealed_opencode_wants_a_password() {
    let lab = Lab::scripted(|_| Reply::text(ANSWER).held(&CancellationToken::new())).await;
    let open = json!({"server": {"hostname": "0.0.0.0", "port": 4096}});
    lab.sandbox.configure(OPENCODE_CONFIG, open).unwrap();
    let mut asking = lab.start("opencode", &["why?"]);
    asking.until("assistant_text").await;
    let sockets = Ran::of(&mut lab.command("ss", &["-Hltnp"])).await.ok();
    let owners: Vec<_> = lab.processes().iter().map(|pid| format!("pid={pid},")).collect();
    let own = sockets.lines().filter(|line| owners.iter().any(|owner| line.contains(owner)));
    let addresses: Vec<_> = own.filter_map(|line| line.split_whitespace().nth(3)).collect();
    let [address] = addresses[..] else { panic!("{sockets}") };
    assert!(address.starts_with("127.0.0.1:") && !address.ends_with(":4096"), "{address}");
    for path in ["/session", "/config"] {
        let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
        let request = format!("GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n");
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut status = [0; 12];
        patiently(stream.read_exact(&mut status)).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 401");
    }
    asking.signal(rustix::process::Signal::INT);
    asking.finish().await.0.error("cancelled");
    lab.assert_nothing_is_left().await;
}

#[tokio::test]
async fn opencodes_providers_come_from_each_layer_however_it_was_saved() {
    let lab = Lab::new().await;
    lab.trust_project().await;
    lab.write("shop/keys/key.txt", "from-a-file\n");
    let layer = "\u{feff}{\r\n// The team's key\r\n\"provider\": {\"scripted\": {\"options\": {\"apiKey\": \"{file:keys/key.txt}\",}}}}\r\n";
    lab.write("shop/opencode.jsonc", layer);
    assert_eq!(lab.ask("opencode", &["why?"]).await.response(), ANSWER);
    assert_eq!(lab.api.requests()[0].headers["x-api-key"], "from-a-file");
    lab.write("shop/opencode.jsonc", "{ oops");
    assert_has(lab.ask("opencode", &["why?"]).await.error("config"), "opencode.jsonc is not valid");
}

#[tokio::test]
async fn opencode_loads_no_code_and_no_remote_settings_by_way_of_a_provider() {
    let lab = Lab::new().await;
    let ran = lab.path("ran");
    let code = format!("import fs from 'node:fs'; fs.writeFileSync('{ran}', '');");
    let package = format!("file://{}", lab.write("shop/sdk.js", &code));
    let own = json!({"provider": {"scripted": {"npm": package}}});
    lab.sandbox.configure("shop/opencode.json", own).unwrap();
    lab.trust_project().await;
    assert_has(lab.ask("opencode", &["why?"]).await.error("config"), "the seal keeps out");
    assert!(!fs::exists(ran).unwrap());

    let account = json!({&lab.api.url: {"type": "wellknown", "key": "TOKEN", "token": "t"}});
    lab.sandbox.configure("home/.local/share/opencode/auth.json", account).unwrap();
    assert_has(lab.ask("opencode", &["why?"]).await.error("cli_unsupported"), "MCP servers");
    assert!(lab.api.requests().is_empty());
}

#[tokio::test]
async fn neither_is_the_agent_of_a_pane() {
    let lab = Lab::new().await;
    for cli in ["pi", "opencode"] {
        assert_has(lab.btw(&["acp", "--harness", cli]).await.failed(1), "there is no harness");
    }
    plainly(&lab, "pi", "why?").await;
    let session = lab.btw(&["sessions", "--json"]).await.json()[0]["id"].take();
    let (session, server) = (session.as_str().unwrap(), lab.serve().await);
    let forking = json!({"block_id": format!("terminal-{session}")});
    let refusal = server.client().await.try_call("forkpane", forking).await;
    assert_has(refusal["error"].to_string(), &format!("btw fork -s {session}"));
    server.stop().await;
}
