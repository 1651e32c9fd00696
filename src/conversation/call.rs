//! A tool call, in provider-free terms.

use serde_json::Value;

use super::Action;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Call {
    pub action: Action,
    /// The tool's name and its arguments.
    pub text: String,
    /// The files that it changes if it succeeds.
    pub files: Vec<String>,
}

impl Call {
    /// The arguments that say most come first, so that the start of the text is enough for a list.
    const LEADING: [&str; 9] = [
        "command",
        "cmd",
        "pattern",
        "query",
        "url",
        "file_path",
        "filePath",
        "path",
        "description",
    ];

    /// Strings lose their JSON escapes, so that code in them reads and matches as it was written.
    pub fn new(action: Action, tool: &str, input: &Value) -> Self {
        let mut text = String::from(tool);
        match input {
            Value::Null => {}
            Value::Object(fields) => {
                let leading = Self::LEADING.iter().filter_map(|name| fields.get_key_value(*name));
                let others = fields.iter().filter(|(name, _)| !Self::LEADING.contains(&&***name));
                for (name, value) in leading.chain(others) {
                    text.extend([" ", name, "="]);
                    push_plain(&mut text, value);
                }
            }
            _ => {
                text.push(' ');
                push_plain(&mut text, input);
            }
        }
        Self { action, text, files: Vec::new() }
    }

    #[must_use]
    pub fn editing(mut self, files: impl IntoIterator<Item = String>) -> Self {
        self.files.extend(files);
        self
    }

    /// A call that leaves the to-do list with these `(status, step)` items.
    pub fn plan<'a>(tool: &str, steps: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut text = String::from(tool);
        for (status, step) in steps {
            text.extend(["\n- (", status, ") ", step]);
        }
        Self { action: Action::Plan, text, files: Vec::new() }
    }

    /// A command that the user ran in the agent's shell mode.
    pub fn by_user(command: &str) -> Self {
        Self::new(Action::Run, "(run by the user, in shell mode)", &command.trim().into())
    }
}

fn push_plain(text: &mut String, value: &Value) {
    match value {
        Value::String(string) => text.push_str(string),
        Value::Array(items) => {
            text.push('[');
            for (at, item) in items.iter().enumerate() {
                text.push_str(if at == 0 { "" } else { ", " });
                push_plain(text, item);
            }
            text.push(']');
        }
        Value::Object(fields) => {
            text.push('{');
            for (at, (name, value)) in fields.iter().enumerate() {
                text.extend([if at == 0 { "" } else { " " }, name, "="]);
                push_plain(text, value);
            }
            text.push('}');
        }
        _ => text.push_str(&value.to_string()),
    }
}
