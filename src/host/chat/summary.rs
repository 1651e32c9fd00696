//! A chat as clients see it in a list.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use crate::agent::driver::Ready;
use crate::host::Bundled;
use crate::host::config::Config;
use crate::host::store::{Block, State};
use crate::side::session::Policy;
use crate::{Result, lock};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Summary {
    pub session_id: String,
    pub title: Option<String>,
    pub harness: String,
    pub family: String,
    pub cwd: PathBuf,
    /// `idle`, `running`, or `waiting` for a permission.
    pub status: &'static str,
    /// Messages behind the running one.
    pub queued: usize,
    pub model: Option<String>,
    pub current_mode_id: Option<String>,
    pub available_modes: Vec<String>,
    pub policy: Policy,
    pub tags: BTreeMap<&'static str, String>,
    pub updated_ms: u64,
}

impl State {
    pub(super) fn report(&mut self, ready: Ready) {
        (self.reported_model, self.reported_mode, self.reported_modes) =
            (ready.model, ready.mode, ready.modes);
    }
}

impl Bundled {
    pub async fn summary(&self, block: &str) -> Result<Summary> {
        Ok(self.summarise(self.store.block(block).await?, &self.config()?))
    }

    /// Most recently used first. Side sessions are left out.
    pub async fn panes(&self) -> Result<Vec<Summary>> {
        let config = self.config()?;
        Ok(self
            .store
            .panes()
            .await?
            .into_iter()
            .map(|block| self.summarise(block, &config))
            .collect())
    }

    fn summarise(&self, Block { id, meta, state, updated_ms }: Block, config: &Config) -> Summary {
        let spec = config.main_spec(&meta, &state, self.env.clone()).ok();
        let (prompts, asking) = self.chat(&id).map_or((0, 0), |chat| {
            let live = lock(&chat.live);
            (live.prompts.len(), live.asking.len())
        });
        let own = spec.as_ref().filter(|_| state.beside.is_none());
        let fixed_modes = own.map_or(&[][..], |spec| spec.runner.facts().modes);
        let mode =
            own.and_then(|spec| spec.mode.clone()).or(fixed_modes.first().map(ToString::to_string));
        let mode = mode.or(state.reported_mode);
        Summary {
            session_id: id,
            title: state.title,
            harness: meta.provider().into(),
            family: config.family(meta.provider()),
            cwd: spec.as_ref().map(|spec| spec.cwd.clone()).unwrap_or_default(),
            status: match (prompts, asking) {
                (0, _) => "idle",
                (_, 0) => "running",
                _ => "waiting",
            },
            queued: prompts.saturating_sub(1),
            model: own
                .and_then(|spec| spec.model.name(None))
                .map(String::from)
                .or(state.reported_model),
            available_modes: match fixed_modes {
                _ if state.beside.is_some() => mode.iter().cloned().collect(),
                [] => state.reported_modes,
                fixed => fixed.iter().map(ToString::to_string).collect(),
            },
            current_mode_id: mode,
            policy: state.policy.unwrap_or(config.permission_policy),
            tags: state.beside.map(|chat| ("side", chat)).into_iter().collect(),
            updated_ms,
        }
    }
}
