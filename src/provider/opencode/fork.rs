//! A fork is a session that opencode imports. Its own `--fork` would take the unfinished turn for
//! its own, and btw never writes to its database.

use std::collections::HashMap;
use std::io::Write;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Opencode;
use super::permission::{self, Rule};
use super::reader::{StoredMessage, session_through};
use super::settings::OpencodeSettings;
use crate::agent::ceiling::{Ceiling, Evidence};
use crate::agent::fork::{Fork, Forked, Forker, Message};
use crate::agent::{Launch, Spec, ask_cli};
use crate::clock::now_ms;

use crate::event::new_id;
use crate::json::text;
use crate::provider::target::Target;
use crate::{Error, Result};

impl Forker for Opencode {
    fn reopen(&self, session: &str, _: Option<&Spec>) -> Vec<String> {
        vec!["--session".into(), session.into()]
    }

    fn ceiling(&self, parent: &Evidence) -> Ceiling {
        permission::ceiling(parent).unwrap_or_default()
    }

    fn fork(&self, spec: &Spec, fork: &Fork) -> Result<Forked> {
        make(spec, fork)
    }

    fn discard(&self, spec: &Spec, forked: &Forked) {
        let _ = cli(spec)
            .and_then(|cli| ask_cli(&cli, &["session", "delete", "--pure", &forked.session]));
    }
}

fn cli(spec: &Spec) -> Result<Launch> {
    Ok(Launch::new(spec.program()?, spec.cwd.clone(), spec.env.clone(), CancellationToken::new()))
}

/// Call it from a blocking task.
fn make(spec: &Spec, fork: &Fork) -> Result<Forked> {
    let settings = OpencodeSettings::as_they_are(spec)?;
    let target = Target::of_fork(spec, &settings.models(false))?;
    let cli = cli(spec)?;
    let model = target.name().filter(|_| target.is_route);
    if let Some((route, model)) = spec.route.as_ref().zip(model.as_ref()) {
        // Its terminal takes another provider's model in the place of one that it lacks.
        if !ask_cli(&cli, &["models"])?.lines().any(|offered| offered == model) {
            let why = format!("opencode no longer offers {model}");
            return Err(route.refusal(&why, "Sign in there, or define it in opencode's settings"));
        }
    }
    let terms = permission::terms(&cli, settings.default_agent(), &fork.ceiling)?;
    let mut draft = Draft::new(spec, &terms.agent, &target);

    if let Some(parent) = &fork.parent {
        let messages =
            session_through(parent).map_err(|cause| Error::unreadable(&parent.path, cause))?;

        for message in messages {
            draft.add(message);
        }
    }
    fork.ending_in_a_reply().for_each(|message| draft.say(message));
    let session = draft.import(&cli, &fork.name, &terms.rules)?;
    let routing = model.into_iter().flat_map(|model| ["--model".into(), model]).collect();
    Ok(Forked { routing, limit: terms.limit, ..Forked::opened_by("--session", session) })
}

/// A session in the form of `opencode export`.
struct Draft<'a> {
    spec: &'a Spec,
    agent: &'a str,
    /// Its `providerID` and `modelID`.
    model: Value,
    session: String,
    created_ms: u64,
    ids: u64,
    /// The id of each message, by the one that it had before.
    renamed: HashMap<String, String>,
    messages: Vec<Value>,
}

impl<'a> Draft<'a> {
    fn new(spec: &'a Spec, agent: &'a str, target: &Target) -> Self {
        let [provider, model] =
            [&target.provider, &target.model].map(|it| it.as_deref().unwrap_or_default());
        let (model, created_ms) = (json!({"providerID": provider, "modelID": model}), now_ms());
        let session = id("ses", !(created_ms << 12));
        let (renamed, messages) = Default::default();
        Self { spec, agent, model, session, created_ms, ids: 0, renamed, messages }
    }

    fn next_id(&mut self, prefix: &str) -> String {
        self.ids += 1;
        id(prefix, (self.created_ms << 12) + self.ids)
    }

    fn add(&mut self, StoredMessage { id, mut info, mut parts }: StoredMessage) {
        let own = self.next_id("msg");
        self.renamed.insert(id, own.clone());
        self.rename(&mut info, "parentID");
        if info["role"] == "user" {
            // Its terminal goes on with the agent of the last one, which may be allowed anything.
            info["agent"] = self.agent.into();
        }
        (info["id"], info["sessionID"]) = (own.as_str().into(), self.session.as_str().into());
        for part in &mut parts {
            self.rename(part, "tail_start_id");
            part["id"] = self.next_id("prt").into();
            (part["messageID"], part["sessionID"]) =
                (info["id"].clone(), info["sessionID"].clone());
        }
        self.messages.push(json!({"info": info, "parts": parts}));
    }

    fn rename(&self, holder: &mut Value, key: &str) {
        if let Some(own) = self.renamed.get(text(&holder[key])) {
            holder[key] = own.as_str().into();
        }
    }

    fn say(&mut self, Message { is_users, text }: &Message) {
        let (now, cwd) = (self.created_ms, self.spec.cwd.display().to_string());
        let info = match self.messages.last().filter(|_| !is_users) {
            None => json!({"role": "user", "time": {"created": now}, "model": self.model}),
            Some(asked) => json!({
                "role": "assistant",
                "parentID": asked["info"]["id"],
                "time": {"created": now, "completed": now},
                "providerID": self.model["providerID"],
                "modelID": self.model["modelID"],
                "agent": self.agent,
                "mode": self.agent,
                "path": {"cwd": cwd, "root": cwd},
                "cost": 0,
                "tokens": {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}},
                "finish": "stop",
            }),
        };
        let parts =
            Vec::from_iter((!text.is_empty()).then(|| json!({"type": "text", "text": text})));
        self.add(StoredMessage { id: new_id(), info, parts });
    }

    /// Returns the session's id.
    fn import(self, cli: &Launch, name: &str, rules: &[Rule]) -> Result<String> {
        let Self { session, created_ms, messages, .. } = self;
        let time = json!({"created": created_ms, "updated": created_ms});
        let info = json!({"id": session, "slug": "fork", "title": name, "version": "btw", "time": time, "permission": rules});
        let mut file = tempfile::NamedTempFile::new().map_err(Error::internal)?;
        let export = json!({"info": info, "messages": messages}).to_string();
        file.write_all(export.as_bytes()).map_err(|cause| Error::storage(file.path(), cause))?;
        let imported = ask_cli(cli, &["import", "--pure", &file.path().to_string_lossy()]);
        if imported.is_err() {
            // It stores each message before it checks the next.
            let _ = ask_cli(cli, &["session", "delete", "--pure", &session]);
        }
        imported.map(|_| session)
    }
}

/// opencode sorts by id. One starts with 48 bits of the time, in 4096ths of a millisecond.
fn id(prefix: &str, time: u64) -> String {
    format!(
        "{prefix}_{:012x}{:.14}",
        time & 0xffff_ffff_ffff,
        uuid::Uuid::new_v4().simple().to_string()
    )
}
