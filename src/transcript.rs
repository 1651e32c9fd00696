//! A conversation, whichever agent held it.

/// Who or what produced an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The person.
    User,
    /// The agent's reply.
    Assistant,
    /// The agent's readable reasoning.
    Reasoning,
    /// A tool's name and arguments.
    ToolCall,
    /// What a tool returned.
    ToolResult,
    /// What a tool returned when it failed.
    ToolError,
    /// The agent's summary of what came before.
    Summary,
    /// Text of unknown structure, such as a snapshot of a pane.
    Text,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Entry {
    pub role: Role,
    pub text: String,
}

/// A conversation held in memory, oldest entry first.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Transcript {
    pub(crate) entries: Vec<Entry>,
    pub(crate) in_progress: bool,
}

impl Transcript {
    /// Adds an entry at the end.
    pub fn push(&mut self, role: Role, text: impl Into<String>) {
        self.entries.push(Entry { role, text: text.into() });
    }

    /// Says whether the last turn is still running, so that a tool without a result is not
    /// taken for a failed one.
    pub fn set_in_progress(&mut self, in_progress: bool) {
        self.in_progress = in_progress;
    }

    /// Continues the last entry if it has this role, as streamed text does.
    pub(crate) fn append(&mut self, role: Role, delta: &str) {
        match self.entries.last_mut() {
            Some(last) if last.role == role => last.text.push_str(delta),
            _ => self.push(role, delta),
        }
    }
}

impl From<String> for Transcript {
    /// A snapshot: plain text with no known structure.
    fn from(snapshot: String) -> Self {
        Self { entries: vec![Entry { role: Role::Text, text: snapshot }], in_progress: false }
    }
}

impl From<&str> for Transcript {
    /// A snapshot: plain text with no known structure.
    fn from(snapshot: &str) -> Self {
        snapshot.to_owned().into()
    }
}

/// Takes a conversation as it is read, so that a log of any size need not be held in memory.
///
/// A reader learns only at the end which entries are on the user's branch, so entries are
/// numbered as they arrive and put in order afterwards.
pub(crate) trait Sink {
    /// The number that the next entry will get.
    fn next_number(&self) -> u32;
    fn add(&mut self, role: Role, text: &str);
}

impl Sink for Transcript {
    fn next_number(&self) -> u32 {
        self.entries.len().try_into().unwrap_or(u32::MAX)
    }

    fn add(&mut self, role: Role, text: &str) {
        self.push(role, text);
    }
}

/// The first line of `text`, at most 80 characters long.
pub(crate) fn title(text: &str) -> String {
    text.trim().lines().next().unwrap_or_default().trim_end().chars().take(80).collect()
}
