//! Agents are found however they were started.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::more_agents::{reaches, set_up};
use crate::support::tmux::Tmux;
use crate::support::{Lab, Ran};

async fn lab() -> Lab {
    let mut lab = crate::status::lab().await;
    set_up(&mut lab);
    lab
}

/// The file that the command `name` leads to.
async fn program(lab: &Lab, name: &str) -> PathBuf {
    let found = Ran::of(&mut lab.command("sh", &["-c", "command -v $0", name])).await.ok();
    fs::canonicalize(found.trim()).unwrap()
}

/// A script in the place of `name`, which runs `real` as `renamed`.
fn wrap(lab: &Lab, name: &str, renamed: &str, real: &Path) -> String {
    std::os::unix::fs::symlink(real, lab.path(renamed)).unwrap();
    lab.script(name, &format!("exec {} \"$@\"", lab.path(renamed)))
}

async fn assert_is_listed(lab: &Lab, command: &[&str], provider: &str) {
    let _tmux = Tmux::start(lab, command).await;
    assert_eq!(reaches(lab, "idle", "all-done").await["live"], true);
    assert_eq!(lab.btw(&["sessions"]).await.stderr, "");
    let agent = crate::status::states(lab, &["idle"]).await.remove(0);
    assert_eq!(
        json!([agent["provider"], agent["folder"], agent["tmux"]["pane"]]),
        json!([provider, lab.path("shop"), "%0"])
    );
}

#[tokio::test]
async fn codex_in_a_folder_that_is_named_like_a_subcommand() {
    let lab = lab().await;
    lab.write("shop/sandbox/file", "");
    let _tmux = Tmux::start(&lab, &["codex", "-C", "sandbox", "a task"]).await;
    let agent = crate::status::states(&lab, &["idle"]).await.remove(0);
    assert_eq!(
        json!([agent["live"], agent["folder"], agent["tmux"]["pane"], agent["doing"]]),
        json!([true, lab.path("shop/sandbox"), "%0", "all-done"])
    );
}

#[tokio::test]
async fn codex_as_a_renamed_binary() {
    let lab = lab().await;
    let packages = program(&lab, "codex").await.ancestors().nth(3).unwrap().to_owned();
    let mut find =
        lab.command("find", &[packages.to_str().unwrap(), "-type", "f", "-name", "codex"]);
    let binary: PathBuf = Ran::of(&mut find).await.ok().lines().next().unwrap().into();
    let wrapper = wrap(&lab, "codex", "codex-raw", &binary);
    assert_is_listed(&lab, &[&wrapper, "a task"], "codex").await;
}

#[tokio::test]
async fn gemini_as_a_renamed_script() {
    let lab = lab().await;
    let wrapper = wrap(&lab, "gemini", ".gemini-wrapped", &program(&lab, "gemini").await);
    assert_is_listed(&lab, &[&wrapper, "-i", "a task"], "gemini").await;
}

#[tokio::test]
async fn qwen_by_its_packages_script_with_a_prompt_and_so_with_no_registry_file() {
    let lab = lab().await;
    let script = program(&lab, "qwen").await;
    assert!(script.ends_with("cli-entry.js"), "{script:?}");
    let _tmux = Tmux::start(&lab, &["node", script.to_str().unwrap(), "long-task"]).await;
    let agent = reaches(&lab, "working", "long-task").await;
    assert_eq!(
        json!([agent["provider"], agent["live"], agent["tmux"]["pane"]]),
        json!(["qwen", true, "%0"])
    );
}
