//! Time to the first text, on the real CLIs and a model that answers at once.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::baseline::{self, QUESTION, SETTLE};
use crate::percentile;
use crate::support::{Client, Lab, RUNNERS};

const ROUNDS: usize = 15;
/// The plain way sees its CLI's output only at its next poll.
const POLL_MS: u32 = 120;

pub async fn run(providers: &[&str]) {
    println!("median ms of {ROUNDS} (lowest to highest)");
    for provider in if providers.is_empty() { &RUNNERS } else { providers } {
        measure(provider).await;
    }
}

/// The four ways take turns, so that a slow minute on the machine costs them all alike.
async fn measure(provider: &str) {
    let (lab, served) = (Lab::new().await, Lab::new().await);
    let server = served.serve().await;
    let mut client = server.client().await;
    let pane = client.pane(served.meta(provider, &[])).await;
    client.ask(&pane, QUESTION).await;
    let (_, start_up) = cold(&lab, provider).await;
    let bare_bytes = request_bytes(&lab);
    let [mut plain, mut polled, mut floor, mut warm_times, mut cold_times, mut exits] =
        [const { Vec::new() }; 6];
    let mut plain_bytes = 0;
    for _ in 0..ROUNDS {
        // Lets the next spare start while nothing is being timed.
        tokio::time::sleep(start_up + SETTLE).await;
        let took = baseline::plain(&lab, provider).await;
        plain_bytes = request_bytes(&lab);
        plain.push(took);
        polled.push(Duration::from_millis(
            u32::try_from(took.as_millis()).unwrap().next_multiple_of(POLL_MS).into(),
        ));
        let (first_text, exit) = cold(&lab, provider).await;
        cold_times.push(first_text);
        exits.push(exit.saturating_sub(first_text));
        floor.push(baseline::floor(&lab, provider).await);
        tokio::time::sleep(SETTLE).await;
        warm_times.push(warm(&mut client, &pane).await);
    }
    let ways = [
        ("plain", &polled),
        ("plain, not polled", &plain),
        ("cold", &cold_times),
        ("cold, text to exit", &exits),
        ("floor", &floor),
        ("warm", &warm_times),
    ];
    for (way, times) in ways {
        let [low, median, high] = [0, 50, 100].map(|percent| percentile(times, percent));
        println!("{provider:9}{way:19}{median:7.1}  ({low:.1} to {high:.1})");
    }
    println!(
        "{provider:9}request bytes: {bare_bytes} (about an empty pane: {}, plain: {plain_bytes})",
        request_bytes(&served)
    );
    server.stop().await;
}

fn request_bytes(lab: &Lab) -> usize {
    lab.api.requests().last().unwrap().text().len() - QUESTION.len()
}

/// The times to the first text and to the exit.
async fn cold(lab: &Lab, provider: &str) -> (Duration, Duration) {
    let asked = Instant::now();
    let mut asking = lab.start(provider, &[QUESTION]);
    asking.until("assistant_text").await;
    let first_text = asked.elapsed();
    asking.finish().await.0.response();
    (first_text, asked.elapsed())
}

async fn warm(client: &mut Client, pane: &str) -> Duration {
    let asked = Instant::now();
    let scope = client.start_asking(json!({"block_id": pane, "question": QUESTION})).await;
    client.follow(&[&scope]).await;
    assert_eq!(client.event("btw_answer_chunk", &scope).await["event"]["warm"], true);
    assert_eq!(client.event("btw_answer_chunk", &scope).await["event"]["type"], "assistant_text");
    let took = asked.elapsed();
    client.answer(&scope).await.response();
    took
}
