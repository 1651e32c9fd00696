//! What btw asks of the tmux that it runs in.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, bail};
use tokio::io::AsyncWriteExt;

use crate::Env;

const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Tmux<'a>(&'a Env);

impl<'a> Tmux<'a> {
    /// `None` outside tmux.
    pub fn around(env: &'a Env) -> Option<Self> {
        env.get("TMUX").filter(|socket| !socket.is_empty()).map(|_| Self(env))
    }

    /// Fills tmux's paste buffer. tmux also offers the text to the terminal's clipboard, which a
    /// program in a popup cannot reach by itself.
    pub async fn copy(&self, text: &str) -> anyhow::Result<()> {
        self.run(&["load-buffer", "-w", "-"], text).await.map(drop)
    }

    async fn run(&self, args: &[&str], input: &str) -> anyhow::Result<String> {
        let mut command = tokio::process::Command::new("tmux");
        command.args(args).env_clear().envs(self.0).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot run tmux")?;
        let finish = async {
            if let Some(mut stdin) = child.stdin.take() {
                // If tmux has failed already, its own words say more than a broken pipe.
                let _ = stdin.write_all(input.as_bytes()).await;
            }
            child.wait_with_output().await
        };
        let output = tokio::time::timeout(PATIENCE, finish).await.context("tmux is stuck")??;
        if !output.status.success() {
            bail!("tmux: {}", String::from_utf8_lossy(&output.stderr).trim());
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().into())
    }
}
