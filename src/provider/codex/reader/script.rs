//! The JavaScript through which Codex's newer models call every tool.

use serde_json::Value;

/// Code made of nothing but these can only pass a result on.
const INERT_WORDS: [&str; 9] =
    ["", "await", "const", "let", "output", "r", "res", "result", "text"];
const INERT_MARKS: [char; 7] = [' ', '\n', '(', ')', '.', ';', '='];
/// The parser recurses at each bracket.
const MAX_BRACKETS: usize = 128;

/// The tool and the input of a script that only makes one call and prints the result. Any other
/// script has to be shown whole.
pub(super) fn only_call(script: &str) -> Option<(&str, Value)> {
    let (before, call) = script.split_once("tools.")?;
    let (tool, rest) = call.split_once('(')?;
    let (input, after) = rest.split_at(rest.rfind(['}', '"', '\''])? + 1);
    let is_inert = |code: &str| code.split(INERT_MARKS).all(|word| INERT_WORDS.contains(&word));
    let is_name = tool.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_shallow =
        input.starts_with(['"', '\'']) || input.matches(['[', '{']).count() <= MAX_BRACKETS;
    let is_plain = is_name && is_shallow && is_inert(before) && is_inert(after);
    Some((tool, is_plain.then(|| json5::from_str(input).ok())??))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_script_is_its_call_only_if_it_can_do_nothing_else() {
        for script in [
            r#"text(await tools.exec_command({"cmd":"ls\nrm x"}))"#,
            "const r = await tools.exec_command({cmd: 'ls\\nrm x'});\ntext(r.output);",
        ] {
            assert_eq!(only_call(script), Some(("exec_command", json!({"cmd": "ls\nrm x"}))));
        }
        for script in [
            "await tools.exec_command({cmd: 'ls'}); await tools.exec_command({cmd: 'rm x'})",
            "await tools.exec_command({cmd: 'ls' + '; rm x'})",
            "while (true) await tools.exec_command({cmd: 'ls'})",
            "await tools.exec_command({cmd: `ls ${more}`})",
            "await tools.exec_command({cmd: 'ls'}); wipe()",
            &format!("tools.exec_command({}}})", "[".repeat(100_000)),
        ] {
            assert_eq!(only_call(script), None, "{script:.80}");
        }
    }
}
