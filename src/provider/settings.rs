//! Reading a CLI's JSON settings, as people save them.

use std::path::Path;

use serde_json::Value;

use crate::{Error, ErrorKind, Result};

/// Null for a file that is missing or empty. It may have comments.
pub(super) fn read_json(path: &Path) -> Result<Value> {
    parse_json(&std::fs::read_to_string(path).unwrap_or_default(), path)
}

/// Like [`read_json`], for the `source` that was read from `origin`.
pub(super) fn parse_json(source: &str, origin: &Path) -> Result<Value> {
    let mut source = source.trim_start_matches('\u{feff}').to_owned();
    let parsed = json_strip_comments::strip(&mut source).and_then(|()| match source.trim() {
        "" => Ok(Value::Null),
        _ => Ok(source.parse()?),
    });
    parsed.map_err(|cause| {
        let message = format!("{} is not valid JSON: {cause}. Correct it.", origin.display());
        Error::new(ErrorKind::Config, message)
    })
}

/// Whether `options`, which a CLI merges into each request, would declare tools there.
pub(super) fn adds_tools(options: &Value) -> bool {
    const KEYS: [&str; 5] = ["tools", "functions", "mcp_servers", "mcpServers", "plugins"];
    let declares = |(key, value): (&String, &Value)| {
        KEYS.contains(&key.as_str()) && value.as_array().is_some_and(|it| !it.is_empty())
            || adds_tools(value)
    };
    options.as_object().is_some_and(|options| options.iter().any(declares))
}
