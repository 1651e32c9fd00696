//! Search, blame and the list of all sessions, beside ripgrep on the same logs.
//!
//! The home is a scratch folder with logs where the agents keep them. It is only read.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::BTW;
use crate::{cpu_time, percentile};

const ROUNDS: usize = 7;

/// `rare` and `common` are words to search for. `file` is blamed from its own folder.
pub fn run(home: &Path, rare: &str, common: &str, file: &Path) {
    let first = rare.split(' ').next().unwrap();
    let ways: [(&str, &[&str]); 6] = [
        ("rg", &["--hidden", "--no-ignore", "-i", "-c", "-F", first, home.to_str().unwrap()]),
        (BTW, &["search", "--all", rare]),
        (BTW, &["search", "--all", common]),
        (BTW, &["sessions", "--all", "--search", rare]),
        (BTW, &["sessions", "--all"]),
        (BTW, &["blame", file.to_str().unwrap()]),
    ];
    let mut times = ways.map(|_| (Vec::new(), Vec::new()));
    for _ in 0..ROUNDS {
        for ((program, args), (cpu, wall)) in ways.iter().zip(&mut times) {
            let mut command = Command::new(program);
            command
                .args(*args)
                .env_clear()
                .env("HOME", home)
                .env("PATH", std::env::var("PATH").unwrap());
            let (before, began) = (children_time(), Instant::now());
            let output =
                command.current_dir(file.parent().unwrap()).stderr(Stdio::null()).output().unwrap();
            assert!(output.status.success() && !output.stdout.is_empty(), "{args:?}");
            wall.push(began.elapsed());
            cpu.push(children_time().saturating_sub(before));
        }
    }
    let ripgrep = percentile(&times[0].0, 50);
    for ((_, args), (cpu, wall)) in ways.iter().zip(&times) {
        let (cpu, wall) = (percentile(cpu, 50), percentile(wall, 50));
        println!(
            "{cpu:5.0} ms of CPU ({:.2}x), {wall:5.0} ms in all: {}",
            cpu / ripgrep,
            args.join(" ")
        );
    }
}

fn children_time() -> Duration {
    cpu_time(std::process::id())[1]
}
