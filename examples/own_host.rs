//! Side questions inside another agent host: blocks in a map, a channel for a bus, and pipes in
//! place of output files. It prints the chunks that `btw ask --json` would.
//!
//!     cargo run --no-default-features --example own_host -- claude

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Stdio;

use futures_util::{StreamExt, stream};
use rustix::process::{Pid, Signal, kill_process_group};
use side_question::{
    AnswerChunk, Error, ErrorKind, Host, Launch, Meta, Output, Process, Question, Result, Role,
    SideQuestions, Source, Transcript,
};
use tempfile::TempDir;
use tokio::io::AsyncRead;
use tokio::process::Child;
use tokio::sync::{Mutex, mpsc};
use tokio_util::codec::{FramedRead, LinesCodec};

struct MyHost {
    pane: Meta,
    /// Only this user can read it.
    data: PathBuf,
    throwaways: Mutex<HashMap<String, (TempDir, Option<Child>)>>,
    bus: mpsc::UnboundedSender<AnswerChunk>,
}

impl Host for MyHost {
    async fn source(&self, block: &str) -> Result<Source> {
        match block {
            "my-pane" => Ok(Source::new(self.pane.clone())),
            _ => Err(Error::new(ErrorKind::UnknownBlock, "there is no such pane")),
        }
    }

    async fn transcript(&self, _block: &str) -> Result<Transcript> {
        let mut transcript = Transcript::default();
        transcript.push(Role::User, "Add a database layer.");
        transcript.push(Role::Assistant, "I chose sqlx, since it checks queries at compile time.");
        Ok(transcript)
    }

    async fn create_block(&self, block: &str, _meta: &Meta) -> Result<PathBuf> {
        let folder = TempDir::new_in(&self.data)
            .map_err(|cause| Error::new(ErrorKind::Storage, cause.to_string()))?;
        let path = folder.path().into();
        self.throwaways.lock().await.insert(block.into(), (folder, None));
        Ok(path)
    }

    async fn spawn(&self, block: &str, launch: &Launch) -> Result<Process> {
        let mut command = launch.command();
        command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command
            .spawn()
            .map_err(|cause| Error::new(ErrorKind::CliMissing, cause.to_string()))?;
        let stdout = lines(child.stdout.take().expect("piped")).map(Output::Stdout);
        let stderr = lines(child.stderr.take().expect("piped")).map(Output::Stderr);
        let process =
            Process::new(child.stdin.take().expect("piped"), stream::select(stdout, stderr));
        self.throwaways.lock().await.entry(block.into()).and_modify(|block| block.1 = Some(child));
        Ok(process)
    }

    async fn delete_block(&self, block: &str) -> Result<()> {
        let removed = self.throwaways.lock().await.remove(block);
        if let Some((_folder, Some(mut child))) = removed
            && let Some(group) = child.id().and_then(|id| Pid::from_raw(id.cast_signed()))
        {
            // A real host follows this with SIGKILL, for a CLI that does not end by itself.
            let _ = kill_process_group(group, Signal::TERM);
            let _ = child.wait().await;
        }
        Ok(())
    }

    async fn publish(&self, chunk: AnswerChunk) {
        let _ = self.bus.send(chunk);
    }
}

fn lines(pipe: impl AsyncRead) -> impl futures_util::Stream<Item = String> {
    FramedRead::new(pipe, LinesCodec::new()).filter_map(|line| async { line.ok() })
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let provider = std::env::args().nth(1).unwrap_or("claude".into());
    let data = tempfile::Builder::new()
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
        .tempdir()?;
    let (bus, mut chunks) = mpsc::unbounded_channel();
    let pane = Meta::default().with("agentProvider", provider);
    let host = MyHost { pane, data: data.path().into(), throwaways: Mutex::default(), bus };

    let questions = SideQuestions::new(host, data.path());
    questions.ask(Question::new("my-pane", "Why did it pick sqlx?"));
    while let Some(chunk) = chunks.recv().await {
        writeln!(io::stdout(), "{}", serde_json::to_string(&chunk)?)?;
        if chunk.done {
            break;
        }
    }
    questions.shutdown().await;
    Ok(())
}
