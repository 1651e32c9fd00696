//! Codex makes a fork itself, over `app-server`.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout};

use super::settings::{Settings, is_routing};
use crate::agent::Spec;
use crate::agent::fork::{Fork, Forked};
use crate::json::text;
use crate::{Error, ErrorKind, Result, os};

const PATIENCE: Duration = Duration::from_mins(1);

/// Call it from a blocking task.
pub(super) fn make(spec: &Spec, fork: &Fork) -> Result<Forked> {
    let settings = Settings::read(spec)?;
    let thread = json!({"cwd": spec.cwd.display().to_string(), "modelProvider": settings.route, "config": settings.routing});
    let mut command = tokio::process::Command::new(spec.program()?);
    command.arg("app-server").current_dir(&spec.cwd).env_clear().envs(&spec.env);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let made = tokio::runtime::Handle::current().block_on(tokio::time::timeout(PATIENCE, async {
        let mut group = os::ProcessGroup::spawn(&mut command)?;
        let pipes = group.leader.stdin.take().zip(group.leader.stdout.take());
        let (input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let session =
            Server { input, output: BufReader::new(output).lines() }.fork(thread, fork).await;
        // It saves the thread once its input has closed.
        group.leader.wait().await?;
        group.end().await.and(session)
    }));
    let session = made.unwrap_or_else(|late| Err(late.into())).map_err(|cause| {
        let message = format!(
            "codex could not make the session: {cause}. Check that it runs by itself, or update it."
        );
        Error::new(ErrorKind::CliUnsupported, message)
    })?;
    let profile = settings.profile.map(|name| ["--profile".into(), name]);
    let route =
        settings.route.filter(|it| it != settings.usual_route.as_deref().unwrap_or("openai"));
    let route = route.map(|name| format!("model_provider={}", json!(name)));
    let overrides = spec.args.iter().filter(|it| is_routing(it)).cloned().chain(route);
    let routing =
        profile.into_iter().chain(overrides.map(|it| ["-c".into(), it])).flatten().collect();
    Ok(Forked { routing, ..Forked::opened_by("resume", session) })
}

struct Server {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Server {
    async fn fork(mut self, mut params: Value, fork: &Fork) -> io::Result<String> {
        let client = json!({"name": "btw", "version": env!("CARGO_PKG_VERSION")});
        self.call(
            "initialize",
            json!({"clientInfo": client, "capabilities": {"experimentalApi": true}}),
        )
        .await?;
        let mut fresh = params.clone();
        fresh["ephemeral"] = fork.parent.is_some().into();
        let mut opened = self.call("thread/start", fresh).await?;
        if let Some(parent) = &fork.parent {
            params["threadId"] = parent.session.as_str().into();
            params["lastTurnId"] = parent.checkpoint.as_str().into();
            (params["excludeTurns"], params["deferGoalContinuation"]) = (true.into(), true.into());
            // A fork inherits its parent's permissions, even --yolo. The fresh thread has the usual ones.
            for key in ["approvalPolicy", "approvalsReviewer"] {
                params[key] = opened[key].clone();
            }
            match opened["activePermissionProfile"]["id"].as_str() {
                Some(profile) => params["permissions"] = profile.into(),
                None => params["sandbox"] = sandbox_mode(&opened["sandbox"]).into(),
            }
            let forked = self.call("thread/fork", params).await?;
            if ["approvalPolicy", "sandbox"].iter().any(|key| forked[key] != opened[key]) {
                self.call("thread/archive", json!({"threadId": forked["thread"]["id"]})).await?;
                return Err(io::Error::other("the fork did not take your usual permissions"));
            }
            opened = forked;
        }
        let items = fork.messages.iter().map(|message| {
            let (role, kind) = if message.is_users { ("user", "input_text") } else { ("assistant", "output_text") };
            json!({"type": "message", "role": role, "content": [{"type": kind, "text": message.text}]})
        });
        let (thread, items) = (text(&opened["thread"]["id"]), items.collect::<Vec<_>>());
        if !items.is_empty() {
            self.call("thread/inject_items", json!({"threadId": thread, "items": items})).await?;
        }
        Ok(thread.into())
    }

    async fn call(&mut self, method: &str, params: Value) -> io::Result<Value> {
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        self.input.write_all(format!("{request}\n").as_bytes()).await?;
        while let Some(line) = self.output.next_line().await? {
            let mut frame = line.parse::<Value>().unwrap_or_default();
            if frame["id"] == method {
                return match frame["error"]["message"].as_str() {
                    Some(said) => Err(io::Error::other(format!("{method}: {said}"))),
                    None => Ok(frame["result"].take()),
                };
            }
        }
        Err(io::Error::other(format!("it ended during {method}")))
    }
}

fn sandbox_mode(sandbox: &Value) -> &'static str {
    match text(&sandbox["type"]) {
        "dangerFullAccess" => "danger-full-access",
        "workspaceWrite" => "workspace-write",
        _ => "read-only",
    }
}
