//! What the overlay knows, and what each key does.

use std::process::ExitCode;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEventKind};
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, OptionFuture};
use futures_util::stream::FuturesUnordered;
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use super::menu::{Choice, Item, Menu};
use super::picker::{Pick, Picker};
use super::thread::Thread;
use super::{field, handover, recap, source};
use crate::cli::args::Ask;
use crate::cli::client::backend::Backend;
use crate::cli::client::fork;
use crate::cli::client::input;
use crate::cli::client::roster;
use crate::cli::client::subject::{self, Chosen};
use crate::cli::draw::markdown;
use crate::cli::draw::output::INTERRUPTED;
use crate::conversation::{Conversation, Entry, title};
use crate::error::blocking;
use crate::host::fork::NewSession;
use crate::host::question::{About, Caller, Keep, Request, Tools};
use crate::host::store::thread::Earlier;
use crate::side::query::Query;
use crate::{Env, ErrorKind, Result, provider};

/// The letters that do something with Ctrl. The others edit the input.
const COMMANDS: &str = "dflnoprsty";
const STILL_RUNNING: &str = "An answer is still running. Esc cancels it.";
const GUESS: &str = "Several agents could be meant. Choose one, or press Esc for btw's guess.";
const ENDED_GUESS: &str =
    "No agent runs here, so this is a guess: the latest. Ctrl-T picks another.";
const WHEEL_ROWS: isize = 3;

pub(super) struct App<'a> {
    backend: &'a Backend,
    caller: Caller,
    args: &'a Ask,
    /// All of the next request but its text.
    pub request: Request,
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
    /// The recap that it was opened from, to go back to.
    recap: Option<Menu>,
    /// Whose CLI answers.
    pub provider: String,
    /// Whatever reads logs or calls the terminal can take seconds, so keys do not wait for it.
    pub jobs: FuturesUnordered<LocalBoxFuture<'a, Done>>,
    /// The keys that were typed ahead, while a job runs that will change what they mean.
    typed_ahead: Option<Vec<Event>>,
    is_glancing: bool,
    /// Ctrl-X was the last key, so the next letter counts as with Ctrl.
    is_prefixed: bool,

    /// The session that takes the overlay's place once it has closed.
    pub forked: Option<NewSession>,
}

/// What a job has come back with.
pub(super) enum Done {
    Nothing,
    Notice(String),
    /// How the conversation stands now, and the running agents if the picker shows them.
    Glance(Option<Conversation>, Option<Vec<Conversation>>),
    Picker(Result<Picker>),
    Sources(Result<Vec<Entry>>),
    Recap(Result<Menu>),
    Jumped,
    Forked(anyhow::Result<Option<NewSession>>),
}

impl<'a> App<'a> {
    pub async fn open(backend: &'a Backend, caller: Caller, args: &'a Ask) -> Result<Self> {
        let attachments = input::attachments(args).await?;
        let Chosen { about, rivals, .. } = match subject::choose(args, backend, &caller).await {
            Err(error) if error.kind == ErrorKind::UnknownBlock && args.session.is_none() => {
                Chosen { about: subject::nothing(&caller), rivals: Vec::new(), focus: Vec::new() }
            }
            subject => subject?,
        };
        let mut app = Self {
            backend,
            caller,
            args,
            request: Request::new(about.clone(), Query { attachments, ..Query::default() }),
            thread: Thread::default(),
            input: Input::default(),
            menu: None,
            picker: None,
            scroll: 0,
            page_rows: 1,
            notice: None,
            source: None,
            recap: None,
            provider: String::new(),
            jobs: FuturesUnordered::new(),
            typed_ahead: None,
            is_glancing: false,
            is_prefixed: false,
            forked: None,
        };
        app.turn_to(about).await?;
        if rivals.iter().any(|it| it.live) {
            app.picker = Some(Picker::open(backend, &app.caller, app.request.about.id()).await?);
            app.notice = Some(GUESS.into());
        } else if !rivals.is_empty() {
            app.notice = Some(ENDED_GUESS.into());
        }
        Ok(app)
    }

    /// The letters that the terminal keeps for itself with Ctrl, as it comes.
    pub fn taken_letters(&self) -> &'static str {
        crate::terminal::around(&self.caller.env).map_or("", |it| it.taken_letters())
    }

    pub fn conversation(&self) -> Option<&Conversation> {
        if let About::Found(conversation) = &self.request.about { Some(conversation) } else { None }
    }

    /// A history that cannot be read for a moment leaves the thread as it is.
    pub async fn refresh(&mut self) {
        let _ = self.thread.refresh(self.backend, &self.request.about.id()).await;
    }

    /// Starts a look at whether the main agent is working, unless the last is still under way.
    pub fn glance(&mut self) {
        let (known, has_picker) = (self.conversation().cloned(), self.picker.is_some());
        let (backend, env) = (self.backend, self.caller.env.clone());
        if !std::mem::replace(&mut self.is_glancing, true) {
            self.start(async move {
                let now =
                    OptionFuture::from(known.map(|it| roster::again(it, backend, &env))).await;
                let running =
                    OptionFuture::from(has_picker.then(|| roster::running(backend, &env))).await;
                Done::Glance(now.and_then(Result::ok), running.and_then(Result::ok))
            });
        }
    }

    /// Takes in what a job has done. Returns the exit status if the overlay is to close.
    pub async fn finish(&mut self, done: Done) -> anyhow::Result<Option<ExitCode>> {
        let was_awaited =
            matches!(done, Done::Picker(_) | Done::Sources(_) | Done::Recap(_) | Done::Forked(_));
        match done {
            Done::Nothing => {}
            Done::Notice(notice) => self.notice = Some(notice),
            Done::Glance(now, running) => {
                self.is_glancing = false;
                if let Some(now) = now.filter(|it| it.block() == self.request.about.id()) {
                    self.request.about = About::Found(now.into());
                }
                if let Some((picker, running)) = self.picker.as_mut().zip(running) {
                    picker.board.update(running);
                }
                self.refresh().await;
            }
            Done::Picker(Ok(picker)) => self.picker = Some(picker),
            Done::Sources(Ok(entries)) => self.show_sources(entries),
            Done::Recap(Ok(menu)) => self.menu = Some(menu),
            Done::Recap(Err(error)) | Done::Picker(Err(error)) | Done::Sources(Err(error)) => {
                self.notice = Some(error.message);
            }
            // A popup would cover the agent's pane.
            Done::Jumped => return Ok(Some(ExitCode::SUCCESS)),
            Done::Forked(Ok(session)) => {
                self.forked = session;
                return Ok(Some(ExitCode::SUCCESS));
            }
            Done::Forked(Err(error)) => self.notice = Some(format!("Not forked: {error:#}")),
        }
        for event in self.typed_ahead.take_if(|_| was_awaited).into_iter().flatten() {
            if let Some(status) = self.handle(event).await? {
                return Ok(Some(status));
            }
        }
        Ok(None)
    }

    fn start(&mut self, job: impl Future<Output = Done> + 'a) {
        self.jobs.push(job.boxed_local());
    }

    /// Starts a job whose outcome the next keys are meant for.
    fn start_ahead_of_keys(&mut self, job: impl Future<Output = Done> + 'a) {
        self.typed_ahead = Some(Vec::new());
        self.start(job);
    }

    /// Starts a job that blocks, and gives an account of itself.
    fn start_with_notice(&mut self, job: impl FnOnce(&Env) -> String + Send + 'static) {
        let env = self.caller.env.clone();
        self.start(
            blocking(move || Ok(job(&env)))
                .map(|it| Done::Notice(it.unwrap_or_else(|it| it.message))),
        );
    }

    fn warm(&mut self) {
        self.start(self.backend.warm(self.request.clone()).map(|()| Done::Nothing));
    }

    /// Returns the exit status if the overlay is to close.
    pub async fn handle(&mut self, event: Event) -> anyhow::Result<Option<ExitCode>> {
        let is_interrupt =
            event == Event::Key(KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL));
        if let Some(typed_ahead) = self.typed_ahead.as_mut().filter(|_| !is_interrupt) {
            typed_ahead.push(event);
            return Ok(None);
        }
        let mut key = match event {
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
        if std::mem::take(&mut self.is_prefixed) && matches!(key.code, KeyCode::Char(_)) {
            key.modifiers = KeyModifiers::CONTROL;
        }
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('c'), true) => return Ok(Some(INTERRUPTED.into())),
            (KeyCode::Char('x'), true) => self.is_prefixed = true,
            _ if self.picker.is_some() => self.picker_key(key).await?,
            _ if self.menu.is_some() => self.menu_key(key),
            (KeyCode::Esc, _) if self.source.is_some() => {
                self.menu = self.recap.take();
                self.show(self.thread.shown);
            }
            (KeyCode::Esc, _) if self.thread.is_running() => self.thread.cancel().await,
            (KeyCode::Esc, _) => return Ok(Some(ExitCode::SUCCESS)),
            (KeyCode::Char('g'), true) => self.fork(),
            (KeyCode::Char(letter), true) if COMMANDS.contains(letter) => {
                self.command(letter).await;
            }
            (KeyCode::Enter, _) if key.modifiers.is_empty() => {
                self.submit(self.request.tools).await;
            }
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

    async fn command(&mut self, letter: char) {
        match (letter, self.thread.shown()) {
            ('p', _) => self.show(self.thread.shown.saturating_sub(1)),
            ('n', Some(_)) => {
                self.show(self.thread.shown + 1);
                // A new thread leaves behind what `--follow-up` would bring along.
                if self.thread.shown().is_none() {
                    self.request.thread = Earlier::Nothing;
                }
            }
            ('o', _) => self.menu = Some(self.models()),
            ('t', _) => self.open_picker(),
            ('d', _) if self.input.value().is_empty() => self.open_recap(),
            ('d', _) => drop(self.input.handle(tui_input::InputRequest::DeleteNextChar)),
            ('f', _) if !self.input.value().trim().is_empty() => self.submit(Tools::Read).await,
            ('f' | 'r', Some(shown)) => {
                let tools = Tools::reading_if(letter == 'f' || shown.asked.details.reads_files);
                self.ask(shown.asked.question.clone(), tools, self.thread.link(Earlier::Again))
                    .await;
            }
            ('s', Some(shown)) => {
                if let Some(exchange) = shown.asked.exchange() {
                    let agent = self.conversation().cloned();
                    self.start_with_notice(move |env| {
                        handover::hand_back(env, agent.as_ref(), &exchange)
                    });
                }
            }
            ('l', Some(shown)) => self.open_sources(shown.asked.details.cited.clone()),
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
                    1 => self.copy(answer),
                    _ => self.menu = Some(Menu::new("Copy", items)),
                }
            }
            _ => {}
        }
    }

    fn menu_key(&mut self, key: KeyEvent) {
        let Some(menu) = &mut self.menu else { return };
        match key.code {
            KeyCode::Esc => self.menu = None,
            KeyCode::Up | KeyCode::BackTab => menu.step(-1),
            KeyCode::Down | KeyCode::Tab => menu.step(1),
            KeyCode::Enter => {
                let Some(item) = menu.shown().into_iter().nth(menu.selected) else { return };
                let left = self.menu.take();
                match item.choice {
                    Choice::Copy(text) => self.copy(text),
                    Choice::Source(entry) => (self.source, self.scroll) = (Some(*entry), 0),
                    Choice::Fact(None) => self.menu = left,
                    Choice::Fact(Some(entry)) => {
                        self.recap = left;
                        self.open_sources(vec![entry]);
                    }
                    Choice::Model(model) => {
                        self.request.query.model = model;
                        self.warm();
                    }
                }
            }
            _ => {
                menu.filter.handle_event(&Event::Key(key));
                menu.selected = 0;
            }
        }
    }

    fn open_picker(&mut self) {
        let (backend, caller, current) =
            (self.backend, self.caller.clone(), self.request.about.id());
        self.start_ahead_of_keys(async move {
            Done::Picker(Picker::open(backend, &caller, current).await)
        });
    }

    async fn picker_key(&mut self, key: KeyEvent) -> Result<()> {
        let Some(picker) = &mut self.picker else { return Ok(()) };
        match picker.handle(key) {
            Pick::Open => {}
            Pick::Jump => {
                let jump = picker.board.jump();
                self.start(jump.map(|it| it.map_or_else(Done::Notice, |()| Done::Jumped)));
            }
            Pick::Dismissed => self.picker = None,
            Pick::Chosen(chosen) => {
                self.picker = None;
                self.turn_to(chosen.map_or_else(|| subject::nothing(&self.caller), About::Found))
                    .await?;
            }
        }
        Ok(())
    }

    /// Starts over on another conversation, with a spare ready before the user has typed.
    async fn turn_to(&mut self, about: About) -> Result<()> {
        let btw = self.backend.own().await?;
        let attachments = std::mem::take(&mut self.request.query.attachments);
        self.request = subject::request(self.args, about, attachments, &self.caller);
        if self.request.keep == Keep::Nowhere || !btw.setup().config().await?.history {
            self.request.keep = Keep::InMemory;
        }
        self.provider = btw.respondent(&self.request).await?;
        self.warm();
        self.thread = Thread::default();
        self.thread.refresh(self.backend, &self.request.about.id()).await?;
        self.show(self.thread.exchanges.len().saturating_sub(1));
        self.glance();
        Ok(())
    }

    /// What comes along when the user goes on from here.
    fn follow_up(&self) -> Earlier {
        match self.request.thread {
            Earlier::All => Earlier::All,
            _ => self.thread.link(Earlier::After),
        }
    }

    async fn submit(&mut self, tools: Tools) {
        let question = self.input.value().trim().to_owned();
        if !question.is_empty() && self.ask(question, tools, self.follow_up()).await {
            self.input.reset();
        }
    }

    /// Says whether it could be asked.
    async fn ask(&mut self, text: String, tools: Tools, thread: Earlier) -> bool {
        if self.thread.is_running() {
            self.notice = Some(STILL_RUNNING.into());
            return false;
        }
        let mut request = Request { thread, tools, ..self.request.clone() };
        request.query.text = text;
        self.thread.ask(self.backend, request).await;
        self.show(self.thread.shown);
        true
    }

    fn show(&mut self, exchange: usize) {
        (self.thread.shown, self.scroll, self.source) = (exchange, 0, None);
        self.recap = None;
    }

    fn copy(&mut self, copied: String) {
        self.start_with_notice(move |env| handover::copy(env, &copied));
    }

    fn fork(&mut self) {
        let is_running = self.thread.is_running();
        self.notice = Some(if is_running { STILL_RUNNING } else { "Forking…" }.into());
        if !is_running {
            let request = Request { thread: self.follow_up(), ..self.request.clone() };
            let (backend, env) = (self.backend, self.caller.env.clone());
            self.start_ahead_of_keys(async move {
                Done::Forked(fork::make(backend, request, &env).await)
            });
        }
    }

    fn open_recap(&mut self) {
        match self.conversation().cloned() {
            Some(about) => {
                self.start_ahead_of_keys(recap::menu(self.backend, about).map(Done::Recap));
            }
            None => {
                self.notice = Some("There is no conversation to recap. Ctrl-T picks one.".into());
            }
        }
    }

    fn open_sources(&mut self, cited: Vec<u32>) {
        let Some(about) = self.conversation().filter(|_| !cited.is_empty()).cloned() else {
            return self.show_sources(Vec::new());
        };
        let backend = self.backend;
        let read = async move { source::read(backend.own().await?, about, cited).await };
        self.start_ahead_of_keys(read.map(Done::Sources));
    }

    fn show_sources(&mut self, mut entries: Vec<Entry>) {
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
    }

    fn models(&self) -> Menu {
        let names =
            provider::runner(&self.provider).map_or(&[][..], |provider| provider.facts().models);
        let named = names.iter().map(|&name| Item::new(name, "", Choice::Model(Some(name.into()))));
        let default =
            Item::new("Default", "from config, or the conversation's own", Choice::Model(None));
        Menu::new("Model", [default].into_iter().chain(named).collect())
    }
}
