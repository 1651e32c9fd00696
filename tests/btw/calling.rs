//! Calling the user, and waiting in scripts, with a real Claude at work in tmux.

use rustix::process::Signal;
use serde_json::json;

use crate::more_agents::Reaper;
use crate::status::{lab, states};
use crate::support::terminal::Terminal;
use crate::support::tmux::Tmux;
use crate::support::{BTW, Lab, Ran, assert_has, signal, until};

fn lines(lab: &Lab, file: &str) -> Vec<String> {
    std::fs::read_to_string(lab.path(file)).unwrap_or_default().lines().map(String::from).collect()
}

#[tokio::test]
async fn each_change_calls_once_and_wait_tells_how_a_turn_ended() {
    let lab = lab().await;
    assert_eq!(lab.btw(&["status", "--short"]).await.ok(), "");
    let tmux = Tmux::start(&lab, &["claude"]).await;
    tmux.tell("%0", "first-task $(touch hacked)").await;
    let agent = states(&lab, &["idle"]).await.remove(0);
    assert_eq!(lab.btw(&["wait"]).await.code, Some(0));

    // It is slow, and then fails.
    let record = format!(
        r#"echo "$BTW_ID $BTW_STATE $BTW_EVENT $BTW_TITLE: $BTW_DOING" >> {}; sleep 60; false"#,
        lab.path("calls")
    );
    let watch = format!("exec {BTW} status --watch --json --exec \"$0\" > {}", lab.path("looks"));
    let _watching = lab.command("sh", &["-c", &watch, &record]).spawn().unwrap();
    until(|| !lines(&lab, "looks").is_empty()).await;
    let called = async |count| until(|| lines(&lab, "calls").len() >= count).await;

    tmux.tell("%0", "risky-task").await;
    states(&lab, &["waiting"]).await;
    assert_has(lab.btw(&["wait"]).await.failed(3), "touch approved");
    assert_eq!(lab.btw(&["status", "--short"]).await.ok(), "1 waiting\n");
    called(1).await;
    tmux.enter_until("%0", || lab.sandbox.project.join("approved").exists()).await;
    called(2).await;
    tmux.tell("%0", "doomed-task").await;
    states(&lab, &["failed"]).await;
    assert_has(lab.btw(&["wait"]).await.failed(1), "no-such-luck");
    called(3).await;
    tmux.tell("%0", "long-task").await;
    crate::more_agents::reaches(&lab, "working", "long-task").await;
    assert_has(lab.btw(&["wait", "--timeout", "1"]).await.failed(124), "still at work");
    signal(agent["pid"].as_u64().unwrap().try_into().unwrap(), Signal::KILL);
    assert_has(lab.btw(&["wait"]).await.failed(1), "died in mid-turn");
    called(4).await;

    let (id, calls) = (agent["id"].as_str().unwrap(), lines(&lab, "calls"));
    let expected = ["waiting waiting", "idle finished", "failed failed", "ended died"];
    assert_eq!(calls.len(), expected.len(), "{calls:?}");
    for (call, change) in calls.iter().zip(expected) {
        assert_has(call, &format!("{id} {change} first-task $(touch hacked): "));
    }
    assert_has(&calls[0], "touch approved");
    assert!(!lab.sandbox.project.join("hacked").exists());
    assert_has(lab.btw(&["sessions"]).await.ok(), "died mid-turn");
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs D-Bus")]
async fn a_notification_goes_to_the_desktop_or_else_to_the_terminal() {
    let lab = lab().await;
    let bus = format!("unix:path={}", lab.path("bus"));
    let _bus =
        lab.command("dbus-daemon", &["--session", "--nofork", "--address", &bus]).spawn().unwrap();
    until(|| std::path::Path::new(&lab.path("bus")).exists()).await;
    let monitor =
        format!("exec dbus-monitor --address {bus} member=Notify > {}", lab.path("desktop"));
    let _monitor = lab.command("sh", &["-c", &monitor]).spawn().unwrap();
    lab.configure(json!({"notify": ["Waiting"]}));
    let tmux = Tmux::start(&lab, &["claude"]).await;
    tmux.tell("%0", "first-task").await;
    states(&lab, &["idle"]).await;
    // In a window that is out of view.
    tmux.run(&["new-window", "-d", BTW, "status", "--watch"]);
    tmux.shows("%1", "first-task").await;
    let board = |variable: &str| Terminal::run(&lab, "env", &[variable, BTW, "status", "--watch"]);
    let boards =
        [format!("DBUS_SESSION_BUS_ADDRESS={bus}"), "TERM=xterm-kitty".into(), "TERM=foot".into()]
            .map(|it| board(&it));
    for board in &boards {
        board.shows("idle").await;
    }

    tmux.tell("%0", "marked-task").await;
    let said = "claude needs you: first-task";
    for (terminal, start) in
        [(&tmux.client, "\x1b]9;"), (&boards[1], "\x1b]99;;"), (&boards[2], "\x1b]777;notify;")]
    {
        until(|| terminal.raw().contains(&format!("{start}{said}"))).await;
    }
    until(|| lines(&lab, "desktop").concat().contains("&lt;b&gt;")).await;
    assert_has(lines(&lab, "desktop").concat(), said);

    let bells = || boards[1].raw().matches('\x07').count();
    let before = bells();
    tmux.enter_until("%0", || lab.sandbox.project.join("approved").exists()).await;
    until(|| bells() > before).await;
    assert_eq!(boards[1].raw().matches("\x1b]99;").count(), 1);
    for mut board in boards {
        board.press("q", "").await;
        assert_eq!(board.exit_code().await, 0);
    }
}

#[tokio::test]
async fn wait_takes_no_guess_and_resume_goes_to_a_running_agent() {
    let lab = lab().await;
    let _reaper = Reaper(&lab);
    let tmux = Tmux::start(&lab, &["claude"]).await;
    tmux.tell("%0", "first-task").await;
    tmux.run(&["new-window", "claude"]);
    tmux.tell("%1", "second-task").await;
    states(&lab, &["idle", "idle"]).await;
    let said = lab.btw(&["wait"]).await.failed(2);
    for part in ["first-task", "second-task"] {
        assert_has(&said, part);
    }
    assert_eq!(lab.btw(&["wait", "-s", "0:1.0"]).await.code, Some(0));
    assert_has(
        Ran::of(&mut lab.command(BTW, &["resume", "-s", "first-task"])).await.stderr,
        "running in tmux 0:0.0",
    );
    assert_eq!(tmux.run(&["display-message", "-p", "#{pane_id}"]), "%0\n");
}
