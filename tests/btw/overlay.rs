//! The terminal overlay, in a real pseudo-terminal.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::Signal;
use tokio_util::sync::CancellationToken;

use crate::support::{ANSWER, BTW, Lab, ROOT, Reply, assert_has, assert_lacks, signal, until};

const ESCAPE: &str = "\x1b";
const PAGE_DOWN: &str = "\x1b[6~";
const END: &str = "\x1b[F";

fn ctrl(letter: u8) -> String {
    char::from(letter & 0x1f).into()
}

fn cells(count: u16) -> std::num::NonZeroU16 {
    count.try_into().unwrap()
}

struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    /// The screen, and all bytes that made it.
    seen: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
}

impl Terminal {
    fn open(lab: &Lab, args: &[&str]) -> Self {
        let pty = native_pty_system()
            .openpty(PtySize { rows: 24, cols: 80, ..PtySize::default() })
            .unwrap();
        let mut command = CommandBuilder::new(BTW);
        command.env_clear();
        command.args(args);
        command.cwd(&lab.sandbox.project);
        lab.sandbox.env.iter().for_each(|(name, value)| command.env(name, value));
        let child = pty.slave.spawn_command(command).unwrap();
        let seen = Arc::new(Mutex::new((vt100::Parser::new(cells(24), cells(80), 0), Vec::new())));
        let (mut output, shared) = (pty.master.try_clone_reader().unwrap(), Arc::clone(&seen));
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                let mut seen = shared.lock().unwrap();
                seen.0.process(&bytes[..length]);
                seen.1.extend(&bytes[..length]);
            }
        });
        Self { keys: pty.master.take_writer().unwrap(), master: pty.master, child, seen }
    }

    async fn on_a_conversation(lab: &Lab) -> Self {
        let terminal =
            Self::open(lab, &["--session", &format!("{ROOT}/tests/fixtures/claude.jsonl")]);
        terminal.shows("Ask a side question").await;
        terminal
    }

    fn screen(&self) -> vt100::Screen {
        self.seen.lock().unwrap().0.screen().clone()
    }

    fn raw(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().1).into()
    }

    async fn shows(&self, text: &str) -> String {
        until(|| self.screen().contents().contains(text)).await;
        self.screen().contents()
    }

    async fn press(&mut self, keys: &str, then_shows: &str) -> String {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self.shows(then_shows).await
    }

    /// Waits for the exit, after which the terminal must be as it was.
    async fn exit_code(mut self) -> u32 {
        until(|| self.child.try_wait().unwrap().is_some()).await;
        until(|| {
            !self.screen().alternate_screen()
                && !self.screen().bracketed_paste()
                && !self.screen().hide_cursor()
        })
        .await;
        assert_has(format!("{:?}", self.master.get_termios().unwrap().local_flags), "ICANON");
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.screen().contents());
            let _ = self.child.kill();
        }
    }
}

#[tokio::test]
async fn it_answers_takes_follow_ups_copies_and_switches_model() {
    let lab = Lab::scripted(|request| {
        Reply::text(if request.latest().contains("instead") {
            ANSWER
        } else {
            "It is **async**:\n\n```rust\nlet 漢字 = 1;\n```"
        })
    })
    .await;
    let mut terminal = Terminal::on_a_conversation(&lab).await;
    // The spare is there before anything is typed.
    until(|| lab.temporary_blocks() == 1).await;
    let screen = terminal.press("why sqlx?\r", "✓").await;
    assert_has(&screen, "100 in, 5 out");
    let steady: Vec<_> =
        screen.lines().filter(|row| !row.contains('✓')).map(str::trim_end).collect();
    // Whether the agent counts as working depends on the age of the checkout.
    insta::assert_snapshot!(steady[1..].join("\n"));
    assert_has(steady[0], "Add a database layer.");
    assert_has(steady[0], "agent ");
    assert_eq!(terminal.screen().cell(6, 3).unwrap().fgcolor(), vt100::Color::Idx(5));

    terminal.press(&ctrl(b'y'), "Code block 1").await;
    terminal.press("\x1b[B\r", "Copied").await;
    assert_has(terminal.raw(), &format!("\x1b]52;c;{}", BASE64_STANDARD.encode("let 漢字 = 1;\n")));

    terminal.press(&ctrl(b'o'), "sonnet").await;
    terminal.press("my-model\r", "claude · my-model").await;
    terminal.press("\x1b[200~and\rinstead?\x1b[201~", "and↵instead?").await;
    terminal.press("\r", ANSWER).await;
    let request = lab.api.request_with("and\\ninstead?").await;
    assert_has(request.latest(), "question: why sqlx?");
    assert_eq!(request.model(), "my-model");
    terminal.shows("✓").await;
    assert_has(terminal.press(&ctrl(b'p'), "1/2").await, "why sqlx?");

    terminal.press(&ctrl(b'f'), "with files").await;
    terminal.shows("✓ my-model").await;
    assert!(lab.api.requests().last().unwrap().tools().contains(&"Read".into()));
    terminal.press(&ctrl(b't'), "No conversation").await;
    terminal.press("\r", "No agent conversation").await;
    terminal.press(ESCAPE, "").await;
    assert_eq!(terminal.exit_code().await, 0);
    lab.assert_nothing_is_left().await;
}

#[tokio::test]
async fn every_row_of_a_long_answer_can_be_reached_and_escape_cancels_before_it_closes() {
    let rows: Vec<_> =
        (1..=60).map(|number| format!("- row {number} {}\n", "幅".repeat(45))).collect();
    let lab = Lab::scripted(move |_| {
        Reply { deltas: rows.clone(), ..Reply::default() }.held(&CancellationToken::new())
    })
    .await;
    let mut terminal = Terminal::on_a_conversation(&lab).await;
    assert_has(terminal.press("why?\r", "↓ 105 more").await, "row 1 ");
    assert_has(terminal.press(PAGE_DOWN, "↓ 89 more").await, "row 9 ");
    terminal.press(END, "row 60").await;

    terminal.seen.lock().unwrap().0.screen_mut().set_size(cells(40), cells(120));
    terminal.master.resize(PtySize { rows: 40, cols: 120, ..PtySize::default() }).unwrap();
    terminal.shows(&format!("row 60 {}", "幅".repeat(45))).await;
    assert_has(terminal.press(ESCAPE, "Cancelled").await, "row 60");
    terminal.press(ESCAPE, "").await;
    assert_eq!(terminal.exit_code().await, 0);
}

#[tokio::test]
async fn keys_that_arrive_in_one_burst_are_all_read() {
    let lab = Lab::new().await;
    let mut terminal = Terminal::on_a_conversation(&lab).await;
    // This is how a terminal without bracketed paste pastes. It takes more than one read.
    let question = format!("{}so why?", "and then ".repeat(150));
    terminal.press(&format!("{question}\r"), "✓").await;
    assert_has(lab.api.request_with("so why?").await.latest(), &question);
    terminal.press(ESCAPE, "").await;
    assert_eq!(terminal.exit_code().await, 0);
}

#[tokio::test]
async fn a_failure_keeps_the_partial_text_and_can_be_retried_without_colour() {
    let mut lab = Lab::new().await;
    lab.sandbox.env.insert("NO_COLOR".into(), "1".into());
    let retry = r#"{"type":"system","subtype":"api_retry","error_status":529}"#;
    let go_on = lab.path("go-on");
    lab.fake_claude(&format!(
        "prompt; [ -e {go_on} ] && say whole && finish && exit; echo '{retry}'
        until [ -e {go_on} ]; do sleep 0.05; done; say 'half \\u001b[2J'; echo broke >&2"
    ));
    let mut terminal = Terminal::on_a_conversation(&lab).await;
    terminal.press("why?\r", "↻ retrying: HTTP 529").await;
    lab.write("go-on", "");
    let screen = terminal.shows("✗ Failed").await;
    assert_has(&screen, "half ␛[2J");
    assert_has(&screen, "broke");
    terminal.press(&ctrl(b'r'), "whole").await;
    assert_lacks(terminal.raw(), "38;5;");
    signal(terminal.child.process_id().unwrap(), Signal::TERM);
    assert_eq!(terminal.exit_code().await, 130);
    lab.assert_nothing_is_left().await;
}

#[tokio::test]
async fn btw_ask_shows_a_spinner_until_the_first_text() {
    let lab = Lab::new().await;
    lab.fake_claude(&format!(
        "until [ -e {} ]; do sleep 0.05; done; say Because.; finish",
        lab.path("go-on")
    ));
    let terminal = Terminal::open(&lab, &["--no-context", "why?"]);
    until(|| terminal.raw().contains(|c| ('\u{2800}'..='\u{28ff}').contains(&c))).await;
    lab.write("go-on", "");
    assert!(terminal.shows("no context").await.starts_with("Because.\nbtw: "));
    assert_eq!(terminal.exit_code().await, 0);
}

#[tokio::test]
async fn the_demo_offers_the_page_and_the_overlay_and_says_that_it_is_scripted() {
    let lab = Lab::new().await;
    let mut terminal = Terminal::open(&lab, &["demo"]);
    let screen = terminal.shows("Press Enter").await;
    assert_has(&screen, "All answers are scripted");
    assert_has(&screen, "The page: http://127.0.0.1:");
    terminal.press("\r", "Add a database layer to the shop.").await;
    terminal.press("why sqlx?\r", "This answer is scripted").await;
    terminal.shows("✓").await;
    terminal.press(ESCAPE, "Ctrl-C to end").await;
    terminal.press(&ctrl(b'c'), "").await;
    assert_eq!(terminal.exit_code().await, 0);
    assert_eq!((lab.api.requests().len(), lab.sandbox.files("tmp").len()), (0, 0));
}
