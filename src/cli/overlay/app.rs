//! What the overlay knows, and what each key does.

use std::io;
use std::process::ExitCode;

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use crossterm::execute;
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::exchange::Exchange;
use super::markdown;
use super::menu::{Choice, Item, Menu};
use crate::cli::args::Ask;
use crate::cli::backend::{Backend, Chunks};
use crate::cli::{INTERRUPTED, subject, text};
use crate::error::blocking;
use crate::host::inquiry::{About, Caller, Inquiry};
use crate::host::store::history::Filter;
use crate::provider::terminal::{self, Latest};
use crate::transcript::title;
use crate::{AgentEvent, ErrorKind, Result, provider};

const MAX_EARLIER: usize = 50;
const MAX_CONVERSATIONS: usize = 100;

pub(super) struct App<'a> {
    backend: &'a Backend,
    caller: Caller,
    args: &'a Ask,
    /// All of the next request but its text.
    pub request: Inquiry,
    pub latest: Option<Latest>,
    pub exchanges: Vec<Exchange>,
    /// Where this visit's exchanges start. Only they are carried along by a follow-up.
    thread_start: usize,
    /// Past the last exchange while nothing has been asked.
    pub shown: usize,
    running: Option<Chunks>,
    pub input: Input,
    pub menu: Option<Menu>,
    /// The first row in view. It moves only on a key, so new text never disturbs reading.
    pub scroll: usize,
    pub page_rows: usize,
    pub notice: Option<String>,
}

impl<'a> App<'a> {
    pub async fn open(backend: &'a Backend, caller: Caller, args: &'a Ask) -> Result<Self> {
        let about = match subject::choose(args, &caller).await {
            Err(error) if error.kind == ErrorKind::UnknownBlock && args.session.is_none() => {
                subject::nothing(&caller)
            }
            about => about?,
        };
        let mut app = Self {
            backend,
            caller,
            args,
            request: Inquiry::new(about.clone(), ""),
            latest: None,
            exchanges: Vec::new(),
            thread_start: 0,
            shown: 0,
            running: None,
            input: Input::default(),
            menu: None,
            scroll: 0,
            page_rows: 1,
            notice: None,
        };
        app.turn_to(about).await?;
        Ok(app)
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn provider(&self) -> &str {
        match (&self.request.provider, &self.request.about) {
            (Some(provider), _)
            | (None, About::Terminal(terminal::TerminalSession { provider, .. })) => provider,
            _ => "",
        }
    }

    /// Takes in the running answer's next chunk. Safe to cancel.
    pub async fn receive(&mut self) {
        let Some((chunks, exchange)) = self.running.as_mut().zip(self.exchanges.last_mut()) else {
            return std::future::pending().await;
        };
        let chunk = chunks.next().await;
        self.running.take_if(|_| chunk.done);
        exchange.apply(chunk.event);
    }

    /// Looks at whether the main agent is working.
    pub async fn glance(&mut self) {
        self.latest = match self.request.about.clone() {
            About::Terminal(session) => blocking(move || Ok(session.latest())).await.ok(),
            _ => None,
        };
    }

    /// Returns the exit status if the overlay is to close.
    pub async fn handle(&mut self, event: Event) -> anyhow::Result<Option<ExitCode>> {
        let key = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => key,
            Event::Paste(pasted) => {
                paste(self.menu.as_mut().map_or(&mut self.input, |menu| &mut menu.filter), &pasted);
                return Ok(None);
            }
            _ => return Ok(None),
        };
        self.notice = None;
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('c'), true) => return Ok(Some(INTERRUPTED.into())),
            _ if self.menu.is_some() => self.menu_key(key).await?,
            (KeyCode::Esc, _) => match &mut self.running {
                Some(chunks) => chunks.cancel().await,
                None => return Ok(Some(ExitCode::SUCCESS)),
            },
            (KeyCode::Char(letter @ ('p' | 'n' | 'y' | 'r' | 'f' | 'o' | 't')), true) => {
                self.command(letter).await?;
            }
            (KeyCode::Enter, _) => self.submit(self.request.read).await,
            (KeyCode::Up, _) => self.scroll = self.scroll.saturating_sub(1),
            (KeyCode::Down, _) => self.scroll += 1,
            (KeyCode::PageUp, _) => self.scroll = self.scroll.saturating_sub(self.page_rows),
            (KeyCode::PageDown, _) => self.scroll += self.page_rows,
            (KeyCode::Home, _) if self.input.value().is_empty() => self.scroll = 0,
            (KeyCode::End, _) if self.input.value().is_empty() => self.scroll = usize::MAX,
            _ => drop(self.input.handle_event(&Event::Key(key))),
        }
        Ok(None)
    }

    async fn command(&mut self, letter: char) -> anyhow::Result<()> {
        let shown = self.exchanges.get(self.shown);
        match (letter, shown) {
            ('p', _) => self.show(self.shown.saturating_sub(1)),
            ('n', _) if self.shown + 1 < self.exchanges.len() => self.show(self.shown + 1),
            ('o', _) => self.menu = Some(self.models()),
            ('t', _) => self.menu = Some(self.conversations().await?),
            ('f', _) if !self.input.value().trim().is_empty() => self.submit(true).await,
            ('f' | 'r', Some(shown)) => {
                self.ask(shown.asked.question.clone(), letter == 'f' || shown.reads_files).await;
            }
            ('y', Some(shown)) if !shown.asked.answer.is_empty() => {
                let answer = shown.asked.answer.clone();
                let blocks = markdown::code_blocks(&answer).into_iter().zip(1..);
                let blocks = blocks.map(|(code, number)| {
                    Item::new(format!("Code block {number}"), title(&code), Choice::Copy(code))
                });
                let items: Vec<_> =
                    [Item::new("The whole answer", "", Choice::Copy(answer.clone()))]
                        .into_iter()
                        .chain(blocks)
                        .collect();
                match items.len() {
                    1 => self.copy(&answer)?,
                    _ => self.menu = Some(Menu::new("Copy", items)),
                }
            }
            _ => {}
        }
        Ok(())
    }

    async fn menu_key(&mut self, key: KeyEvent) -> anyhow::Result<()> {
        let Some(menu) = &mut self.menu else { return Ok(()) };
        match key.code {
            KeyCode::Esc => self.menu = None,
            KeyCode::Up | KeyCode::BackTab => menu.step(-1),
            KeyCode::Down | KeyCode::Tab => menu.step(1),
            KeyCode::Enter => {
                let Some(item) = menu.shown().into_iter().nth(menu.selected) else { return Ok(()) };
                self.menu = None;
                match item.choice {
                    Choice::Copy(text) => self.copy(&text)?,
                    Choice::Conversation(about) => self.turn_to(about).await?,
                    Choice::Model(model) => {
                        self.request.model = model;
                        self.backend.warm(self.request.clone()).await;
                    }
                }
            }
            _ => {
                menu.filter.handle_event(&Event::Key(key));
                menu.selected = 0;
            }
        }
        Ok(())
    }

    /// Starts over on another conversation, with a spare ready before the user has typed.
    async fn turn_to(&mut self, about: About) -> Result<()> {
        let hub = self.backend.own().await?;
        let config = hub.setup().config().await?;
        let filter = Filter { conversation: Some(about.conversation()), ..Filter::default() };
        self.request = subject::request(self.args, about, &self.caller, &config);
        self.backend.warm(self.request.clone()).await;
        self.exchanges = hub
            .history()
            .find(filter, MAX_EARLIER)
            .await?
            .into_iter()
            .map(Exchange::from_history)
            .collect();
        self.thread_start = if self.args.follow_up { 0 } else { self.exchanges.len() };
        self.running = None;
        self.show(self.exchanges.len());
        self.glance().await;
        Ok(())
    }

    async fn submit(&mut self, read: bool) {
        if !self.input.value().trim().is_empty() {
            let question = self.input.value().to_owned();
            if !self.is_running() {
                self.input.reset();
            }
            self.ask(question, read).await;
        }
    }

    async fn ask(&mut self, text: String, read: bool) {
        if self.is_running() {
            self.notice = Some("An answer is still running. Esc cancels it.".into());
            return;
        }
        // To ask while looking at an earlier exchange is to follow up on that one.
        self.thread_start = self.thread_start.min(self.shown);
        let thread =
            self.exchanges[self.thread_start..].iter().filter_map(|it| it.asked.exchange());
        let earlier = Some(thread.filter(|it| it.question != text).collect());
        let mut exchange = Exchange::new(text.clone(), read);
        match self.backend.ask(Inquiry { text, earlier, read, ..self.request.clone() }).await {
            Ok(chunks) => self.running = Some(chunks),
            Err(error) => exchange.apply(AgentEvent::Error(error)),
        }
        self.exchanges.push(exchange);
        self.show(self.exchanges.len() - 1);
    }

    fn show(&mut self, exchange: usize) {
        (self.shown, self.scroll) = (exchange, 0);
    }

    /// OSC 52 asks the terminal itself to copy, so it works over SSH.
    fn copy(&mut self, copied: &str) -> io::Result<()> {
        self.notice = Some("Copied.".into());
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text::printable(copied)))
    }

    fn models(&self) -> Menu {
        let names =
            provider::runner(self.provider()).map_or(&[][..], |provider| provider.facts().models);
        let named = names.iter().map(|&name| Item::new(name, "", Choice::Model(Some(name.into()))));
        let default =
            Item::new("Default", "from config, or the conversation's own", Choice::Model(None));
        Menu::new("Model", [default].into_iter().chain(named).collect())
    }

    async fn conversations(&self) -> Result<Menu> {
        let caller = self.caller.clone();
        let sessions = blocking(move || {
            let mut sessions: Vec<_> =
                terminal::near(&caller.env, &caller.cwd).take(MAX_CONVERSATIONS).collect();
            let elsewhere: Vec<_> = terminal::all(&caller.env)
                .take(MAX_CONVERSATIONS)
                .filter(|it| sessions.iter().all(|near| near.path != it.path))
                .collect();
            sessions.extend(elsewhere);
            Ok(sessions)
        });
        let items = sessions.await?.into_iter().map(|session| {
            let folder = session
                .folder
                .as_ref()
                .and_then(|folder| folder.file_name())
                .unwrap_or_default()
                .display();
            let age = if session.live { "live".into() } else { text::age(session.modified_ms) };
            let detail = format!("{} · {folder} · {age}", session.provider);
            Item::new(session.title.clone(), detail, Choice::Conversation(About::Terminal(session)))
        });
        let none =
            Item::new("No conversation", "", Choice::Conversation(subject::nothing(&self.caller)));
        Ok(Menu::new("Conversation", items.chain([none]).collect()))
    }
}

/// In one step, since typing it key by key takes quadratic time.
fn paste(input: &mut Input, pasted: &str) {
    let pasted = text::printable(&pasted.replace("\r\n", "\n").replace('\r', "\n"));
    let (mut value, cursor) = (input.value().to_owned(), input.cursor());
    value.insert_str(value.char_indices().nth(cursor).map_or(value.len(), |(at, _)| at), &pasted);
    *input = Input::new(value).with_cursor(cursor + pasted.chars().count());
}
