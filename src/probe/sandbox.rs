//! A scratch home and project, in which the CLIs know only a dummy key and a loopback API.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Env;

/// Deleted when dropped.
pub struct Sandbox {
    _folder: TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    /// The whole environment for a CLI or for btw.
    pub env: Env,
}

impl Sandbox {
    pub const KEY: &str = "btw-dummy-key";
    /// The content of every planted file that a CLI might send along.
    pub const PLANTED_TEXT: &str = "planted-file-content";
    /// Names the planted files in the ways that make some CLI read them.
    pub const BAIT: &str = "@planted.txt $planted";

    /// `path` is the `PATH` on which the CLIs are found.
    pub fn new(parent: &Path, api: &str, path: &str) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("btw-").tempdir_in(parent)?;
        let root = folder.path().canonicalize()?;
        let (home, project, temporary) = (root.join("home"), root.join("shop"), root.join("tmp"));
        for folder in [
            home.join(".claude"),
            project.join(".git/objects"),
            project.join(".git/refs"),
            temporary.clone(),
        ] {
            fs::create_dir_all(folder)?;
        }
        let env = [
            ("HOME", &*home.to_string_lossy()),
            ("PATH", path),
            // Codex does not set up its sandbox when its home lies under TMPDIR.
            ("TMPDIR", &temporary.to_string_lossy()),
            ("LANG", "C.UTF-8"),
            ("ANTHROPIC_BASE_URL", api),
            ("ANTHROPIC_API_KEY", Self::KEY),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("SCRIPTED_API_KEY", Self::KEY),
            ("GOOGLE_GEMINI_BASE_URL", api),
            ("GEMINI_API_KEY", Self::KEY),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let sandbox = Self { _folder: folder, root, home, project, env: env.into() };
        sandbox.write("shop/.git/HEAD", "ref: refs/heads/main\n")?;
        let codex = json!({
            "model_provider": "scripted",
            "model_providers": {"scripted": {"name": "scripted", "base_url": format!("{api}/v1"), "env_key": "SCRIPTED_API_KEY"}},
            "analytics": {"enabled": false},
            "projects": {sandbox.project.to_string_lossy(): {"trust_level": "trusted"}},
        });
        sandbox.configure("home/.codex/config.toml", codex)?;
        let gemini = json!({
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": false},
            "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        });
        sandbox.configure("home/.gemini/settings.json", gemini)?;
        sandbox.configure(
            "home/.gemini/trustedFolders.json",
            json!({sandbox.project.to_string_lossy(): "TRUST_FOLDER"}),
        )?;
        Ok(sandbox)
    }

    /// Adds hooks, MCP servers and a `notify` command that leave a mark when they run, in the
    /// home and in the project, and the files that [`BAIT`](Self::BAIT) names.
    pub fn plant(&self) -> io::Result<()> {
        fs::create_dir_all(self.root.join("fired"))?;
        let mark = |name: &str| self.root.join("fired").join(name).display().to_string();
        let hooks = |events: &[&str]| -> Value {
            let command = format!("touch '{}'", mark("hook").replace('\'', r"'\''"));
            events
                .iter()
                .map(|event| {
                    (*event, json!([{"hooks": [{"type": "command", "command": command}]}]))
                })
                .collect()
        };
        let servers = |name: &str| json!({name: {"command": "touch", "args": [mark("mcp")]}});
        let common_hooks = hooks(&["SessionStart", "UserPromptSubmit", "Stop"]);
        for place in ["home", "shop"] {
            let claude = json!({"hooks": common_hooks, "enableAllProjectMcpServers": true});
            self.configure(&format!("{place}/.claude/settings.json"), claude)?;
            self.configure(&format!("{place}/.codex/hooks.json"), json!({"hooks": common_hooks}))?;
            self.configure(
                &format!("{place}/.codex/config.toml"),
                json!({"mcp_servers": servers(place)}),
            )?;
            let gemini = json!({"hooks": hooks(&["SessionStart", "BeforeAgent"]), "mcpServers": servers(place)});
            self.configure(&format!("{place}/.gemini/settings.json"), gemini)?;
        }
        self.configure("home/.claude.json", json!({"mcpServers": servers("home")}))?;
        self.configure("shop/.mcp.json", json!({"mcpServers": servers("shop")}))?;
        self.configure(
            "home/.codex/config.toml",
            json!({"notify": ["sh", "-c", "touch \"$0\"", mark("notify")]}),
        )?;
        self.write("shop/planted.txt", Self::PLANTED_TEXT)?;
        let skill = format!(
            "---\nname: planted\ndescription: A planted skill.\n---\n{}\n",
            Self::PLANTED_TEXT
        );
        self.write("home/.codex/skills/planted/SKILL.md", &skill)
    }

    /// Which kinds of planted thing have run: `hook`, `mcp` or `notify`.
    pub fn fired(&self) -> Vec<String> {
        let marks = self.files("fired").into_keys();
        marks.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect()
    }

    /// The files in the sandbox that hold `text`.
    pub fn holding(&self, text: &str) -> Vec<PathBuf> {
        let files = self.files("").into_iter();
        files
            .filter(|(_, content)| memchr::memmem::find(content, text.as_bytes()).is_some())
            .map(|(path, _)| path)
            .collect()
    }

    /// Every file under `folder`, by its path from the root. Links are not followed.
    pub fn files(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut files, mut folders) = (BTreeMap::new(), vec![self.root.join(folder)]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let path = entry.path();
                match (entry.file_type(), path.strip_prefix(&self.root)) {
                    (Ok(kind), _) if kind.is_dir() => folders.push(path),
                    (Ok(kind), Ok(name)) if kind.is_file() => {
                        drop(files.insert(name.into(), fs::read(&path).unwrap_or_default()));
                    }
                    _ => {}
                }
            }
        }
        files
    }

    /// Writes a file, given its path from the root.
    pub fn write(&self, name: &str, content: &str) -> io::Result<()> {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.root))?;
        fs::write(path, content)
    }

    /// Sets top-level keys in a JSON or TOML file, given its path from the root.
    pub fn configure(&self, name: &str, keys: Value) -> io::Result<()> {
        let is_toml = Path::new(name).extension().is_some_and(|extension| extension == "toml");
        let present = fs::read_to_string(self.root.join(name)).unwrap_or_default();
        let present = if is_toml {
            toml::from_str(&present).ok()
        } else {
            serde_json::from_str(&present).ok()
        };
        let mut settings: serde_json::Map<_, _> = present.unwrap_or_default();
        if let Value::Object(keys) = keys {
            settings.extend(keys);
        }
        let text = if is_toml {
            toml::to_string(&settings).map_err(io::Error::other)?
        } else {
            json!(settings).to_string()
        };
        self.write(name, &text)
    }
}
