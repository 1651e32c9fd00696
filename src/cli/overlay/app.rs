//! What the overlay knows, and what each key does.

use std::process::ExitCode;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEventKind};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::menu::{Choice, Item, Menu};
use super::picker::{Outcome, Picker};
use super::thread::Thread;
use super::{field, handover, source};
use crate::cli::args::Ask;
use crate::cli::backend::Backend;
use crate::cli::subject::{self, Subject};
use crate::cli::{INTERRUPTED, fork, input, markdown, roster};
use crate::conversation::{Conversation, Entry, title};
use crate::error::blocking;
use crate::host::fork::Session;
use crate::host::inquiry::{About, Caller, Inquiry, Keep};
use crate::host::thread::Earlier;
use crate::{ErrorKind, Result, provider};

/// The letters that do something with Ctrl. The others edit the input.
const COMMANDS: &str = "flnoprsty";
const STILL_RUNNING: &str = "An answer is still running. Esc cancels it.";
const GUESS: &str = "Several agents could be meant. Choose one, or press Esc for btw's guess.";
const WHEEL_ROWS: isize = 3;

pub(super) struct App<'a> {
    backend: &'a Backend,
    caller: Caller,
    args: &'a Ask,
    /// All of the next request but its text.
    pub request: Inquiry,
    pub thread: Thread,
    pub input: Input,
    pub menu: Option<Menu>,
    pub picker: Option<Picker>,
    /// The first row in view. It moves only on a key, so new text never disturbs reading.
    pub scroll: usize,
    pub page_rows: usize,
    pub notice: Option<String>,
    /// A cited entry that is shown in the answer's place.
    pub source: Option<Entry>,
    /// A fork can take seconds, so it is made only once the screen has said so.
    pub is_forking: bool,
    /// The session that takes the overlay's place once it has closed.
    pub forked: Option<Session>,
}

impl<'a> App<'a> {
    pub async fn open(backend: &'a Backend, caller: Caller, args: &'a Ask) -> Result<Self> {
        let attachments = input::attachments(args).await?;
        let Subject { about, rivals } = match subject::choose(args, backend, &caller).await {
            Err(error) if error.kind == ErrorKind::UnknownBlock && args.session.is_none() => {
                Subject { about: subject::nothing(&caller), rivals: Vec::new() }
            }
            subject => subject?,
        };
        let mut app = Self {
            backend,
            caller,
            args,
            request: Inquiry { attachments, ..Inquiry::new(about.clone(), "") },
            thread: Thread::default(),
            input: Input::default(),
            menu: None,
            picker: None,
            scroll: 0,
            page_rows: 1,
            notice: None,
            source: None,
            is_forking: false,
            forked: None,
        };
        app.turn_to(about).await?;
        if !rivals.is_empty() {
            app.open_picker().await?;
            app.notice = Some(GUESS.into());
        }
        Ok(app)
    }

    pub fn provider(&self) -> &str {
        match (&self.request.provider, &self.request.about) {
            (Some(provider), _) => provider,
            (None, About::Found(conversation)) => &conversation.provider,
            _ => "",
        }
    }

    pub fn conversation(&self) -> Option<&Conversation> {
        if let About::Found(conversation) = &self.request.about { Some(conversation) } else { None }
    }

    /// A history that cannot be read for a moment leaves the thread as it is.
    pub async fn refresh(&mut self) {
        let _ = self.thread.refresh(self.backend, &self.request.about.conversation()).await;
    }

    /// Looks at whether the main agent is working.
    pub async fn glance(&mut self) {
        if let About::Found(known) = &mut self.request.about
            && let Ok(now) = roster::again(*known.clone(), self.backend, &self.caller.env).await
        {
            **known = now;
        }
        if let Some(picker) = &mut self.picker
            && let Ok(running) = roster::running(self.backend, &self.caller.env).await
        {
            picker.board.update(running);
        }
        self.refresh().await;
    }

    /// Returns the exit status if the overlay is to close.
    pub async fn handle(&mut self, event: Event) -> anyhow::Result<Option<ExitCode>> {
        let key = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => key,
            Event::Paste(pasted) => {
                match (&mut self.picker, &mut self.menu) {
                    (Some(picker), _) => {
                        field::insert(&mut picker.filter, &pasted);
                        picker.board.set_filter(picker.filter.value());
                    }
                    (_, Some(menu)) => field::insert(&mut menu.filter, &pasted),
                    _ => field::insert(&mut self.input, &pasted),
                }
                return Ok(None);
            }
            Event::Mouse(mouse) => {
                match mouse.kind {
                    MouseEventKind::ScrollUp => self.turn_wheel(-1),
                    MouseEventKind::ScrollDown => self.turn_wheel(1),
                    _ => {}
                }
                return Ok(None);
            }
            _ => return Ok(None),
        };
        self.notice = None;
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('c'), true) => return Ok(Some(INTERRUPTED.into())),
            _ if self.picker.is_some() => return Ok(self.picker_key(key).await?),
            _ if self.menu.is_some() => self.menu_key(key).await?,
            (KeyCode::Esc, _) if self.source.is_some() => self.show(self.thread.shown),
            (KeyCode::Esc, _) if self.thread.is_running() => self.thread.cancel().await,
            (KeyCode::Esc, _) => return Ok(Some(ExitCode::SUCCESS)),
            (KeyCode::Char('g'), true) => {
                self.is_forking = !self.thread.is_running();
                self.notice = Some(if self.is_forking { "Forking…" } else { STILL_RUNNING }.into());
            }
            (KeyCode::Char(letter), true) if COMMANDS.contains(letter) => {
                self.notice =
                    self.command(letter).await.err().map(|it| it.message).or(self.notice.take());
            }
            (KeyCode::Enter, _) if key.modifiers.is_empty() => self.submit(self.request.read).await,
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => {
                field::insert(&mut self.input, "\n");
            }
            (KeyCode::Up | KeyCode::Down, _) => {
                let by = if key.code == KeyCode::Up { -1 } else { 1 };
                if !field::change_line(&mut self.input, by) {
                    self.scroll = self.scroll.saturating_add_signed(by);
                }
            }
            (KeyCode::PageUp, _) => self.scroll = self.scroll.saturating_sub(self.page_rows),
            (KeyCode::PageDown, _) => self.scroll += self.page_rows,
            (KeyCode::Home, _) if self.input.value().is_empty() => self.scroll = 0,
            (KeyCode::End, _) if self.input.value().is_empty() => self.scroll = usize::MAX,
            _ => drop(self.input.handle_event(&Event::Key(key))),
        }
        Ok(None)
    }

    fn turn_wheel(&mut self, by: isize) {
        match (&mut self.picker, &mut self.menu) {
            (Some(picker), _) => picker.board.step(by),
            (_, Some(menu)) => menu.step(by),
            _ => self.scroll = self.scroll.saturating_add_signed(by * WHEEL_ROWS),
        }
    }

    async fn command(&mut self, letter: char) -> Result<()> {
        match (letter, self.thread.shown()) {
            ('p', _) => self.show(self.thread.shown.saturating_sub(1)),
            ('n', Some(_)) => {
                self.show(self.thread.shown + 1);
                // A new thread leaves behind what `--follow-up` would bring along.
                if self.thread.shown().is_none() {
                    self.request.earlier = Earlier::Nothing;
                }
            }
            ('o', _) => self.menu = Some(self.models()),
            ('t', _) => self.open_picker().await?,
            ('f', _) if !self.input.value().trim().is_empty() => self.submit(true).await,
            ('f' | 'r', Some(shown)) => {
                let read = letter == 'f' || shown.asked.details.reads_files;
                self.ask(shown.asked.question.clone(), read, self.thread.link(Earlier::Again))
                    .await;
            }
            ('s', Some(shown)) => {
                if let Some(exchange) = shown.asked.exchange() {
                    let (env, agent) = (self.caller.env.clone(), self.conversation().cloned());
                    let account =
                        blocking(move || Ok(handover::hand_back(&env, agent.as_ref(), &exchange)));
                    self.notice = Some(account.await?);
                }
            }
            ('l', Some(shown)) => self.open_sources(shown.asked.details.cited.clone()).await?,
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
                    1 => self.copy(&answer).await,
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
                    Choice::Copy(text) => self.copy(&text).await,
                    Choice::Source(entry) => (self.source, self.scroll) = (Some(*entry), 0),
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

    async fn open_picker(&mut self) -> Result<()> {
        self.picker =
            Some(Picker::open(self.backend, &self.caller, self.request.about.block()).await?);
        Ok(())
    }

    /// Returns the exit status if the user has gone to an agent's pane, which a popup would cover.
    async fn picker_key(&mut self, key: KeyEvent) -> Result<Option<ExitCode>> {
        let Some(picker) = &mut self.picker else { return Ok(None) };
        match picker.handle(key).await {
            Outcome::Open => {}
            Outcome::Failed(why) => self.notice = Some(why),
            Outcome::Jumped => return Ok(Some(ExitCode::SUCCESS)),
            Outcome::Dismissed => self.picker = None,
            Outcome::Chosen(chosen) => {
                self.picker = None;
                self.turn_to(chosen.map_or_else(|| subject::nothing(&self.caller), About::Found))
                    .await?;
            }
        }
        Ok(None)
    }

    /// Starts over on another conversation, with a spare ready before the user has typed.
    async fn turn_to(&mut self, about: About) -> Result<()> {
        let config = self.backend.own().await?.setup().config().await?;
        let attachments = std::mem::take(&mut self.request.attachments);
        self.request = subject::request(self.args, about, attachments, &self.caller, &config);
        if self.request.keep == Keep::Nowhere {
            self.request.keep = Keep::InMemory;
        }
        self.backend.warm(self.request.clone()).await;
        self.thread = Thread::default();
        self.thread.refresh(self.backend, &self.request.about.conversation()).await?;
        self.show(self.thread.exchanges.len().saturating_sub(1));
        self.glance().await;
        Ok(())
    }

    /// What comes along when the user goes on from here.
    fn follow_up(&self) -> Earlier {
        match self.request.earlier {
            Earlier::All => Earlier::All,
            _ => self.thread.link(Earlier::After),
        }
    }

    async fn submit(&mut self, read: bool) {
        let question = self.input.value().trim().to_owned();
        if !question.is_empty() && self.ask(question, read, self.follow_up()).await {
            self.input.reset();
        }
    }

    /// Says whether it could be asked.
    async fn ask(&mut self, text: String, read: bool, earlier: Earlier) -> bool {
        if self.thread.is_running() {
            self.notice = Some(STILL_RUNNING.into());
            return false;
        }
        let inquiry = Inquiry { text, earlier, read, ..self.request.clone() };
        self.thread.ask(self.backend, inquiry).await;
        self.show(self.thread.shown);
        true
    }

    fn show(&mut self, exchange: usize) {
        (self.thread.shown, self.scroll, self.source) = (exchange, 0, None);
    }

    async fn copy(&mut self, copied: &str) {
        let (env, copied) = (self.caller.env.clone(), copied.to_owned());
        self.notice = blocking(move || Ok(handover::copy(&env, &copied))).await.ok();
    }

    /// Returns the exit status, unless the overlay stays open to say why there is no fork.
    pub async fn fork(&mut self) -> Option<ExitCode> {
        (self.is_forking, self.notice) = (false, None);
        let request = Inquiry { earlier: self.follow_up(), ..self.request.clone() };
        match fork::make(self.backend, request, &self.caller.env).await {
            Ok(session) => self.forked = session,
            Err(error) => self.notice = Some(format!("Not forked: {error:#}")),
        }
        self.notice.is_none().then_some(ExitCode::SUCCESS)
    }

    async fn open_sources(&mut self, cited: Vec<u32>) -> Result<()> {
        let mut entries = match self.conversation().filter(|_| !cited.is_empty()) {
            Some(about) => source::read(self.backend.own().await?, about.clone(), cited).await?,
            None => Vec::new(),
        };
        match entries.len() {
            0 => self.notice = Some("This answer cites nothing in the conversation.".into()),
            1 => (self.source, self.scroll) = (entries.pop(), 0),
            _ => {
                let item = |it: Entry| {
                    Item::new(source::heading(&it), title(&it.text), Choice::Source(it.into()))
                };
                self.menu = Some(Menu::new("Sources", entries.into_iter().map(item).collect()));
            }
        }
        Ok(())
    }

    fn models(&self) -> Menu {
        let names =
            provider::runner(self.provider()).map_or(&[][..], |provider| provider.facts().models);
        let named = names.iter().map(|&name| Item::new(name, "", Choice::Model(Some(name.into()))));
        let default =
            Item::new("Default", "from config, or the conversation's own", Choice::Model(None));
        Menu::new("Model", [default].into_iter().chain(named).collect())
    }
}
