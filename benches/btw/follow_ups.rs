//! How much of the previous prompt a follow-up repeats, as the model API receives it.

use crate::support::{Lab, prompt_blocks};

/// Asks the questions as one thread about `log`. For each follow-up, returns the share of the
/// previous prompt that it starts with, in whole content blocks.
pub async fn repeated_shares(log: &str, thread: &[&str]) -> Vec<f64> {
    let lab = Lab::new().await;
    let mut prompts = Vec::new();
    for question in thread {
        lab.btw(&["ask", "--follow-up", "--provider=claude", "-s", log, "--", question]).await.ok();
        prompts.push(prompt_blocks(&lab.api.requests().pop().unwrap()));
    }
    let share = |pair: &[Vec<String>]| {
        let repeated = pair[0].iter().zip(&pair[1]).take_while(|(old, new)| old == new);
        repeated.map(|(old, _)| old.len()).sum::<usize>() as f64 / pair[0].concat().len() as f64
    };
    prompts.windows(2).map(share).collect()
}

pub fn report(shares: &[f64]) {
    let least = shares.iter().copied().fold(1.0, f64::min) * 100.0;
    let mean = shares.iter().sum::<f64>() / shares.len() as f64 * 100.0;
    println!(
        "{} follow-ups repeat {mean:.1}% of the previous prompt, and at least {least:.1}%",
        shares.len()
    );
}
