//! One side question on the bundled host.
//!
//!     cargo run --example ask

use std::io::{self, Write};

use side_question::{AgentEvent, Btw, Meta, Question, Source};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let btw = Btw::open().await?;
    let question = Question::new("my-pane", "Why did it pick sqlx?")
        .source(Source::new(Meta::default().with("agentProvider", "claude")))
        .context("agent: I chose sqlx, since it checks queries at compile time.");
    let mut answer = btw.ask(question).await;
    while let Some(chunk) = answer.next().await {
        match chunk.event {
            AgentEvent::AssistantText { delta, .. } => write!(io::stdout(), "{delta}")?,
            AgentEvent::Error(error) => eprintln!("{error}"),
            _ => {}
        }
    }
    btw.shutdown().await;
    Ok(())
}
