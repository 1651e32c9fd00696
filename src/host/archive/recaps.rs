//! The recaps of conversations, with the files that others have changed too.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Archive;
use crate::conversation::{Conversation, Status};
use crate::path_text;
use crate::steps::recap::{Recap, TestVerdict};
use crate::steps::{Lines, Steps, paths};
use crate::{Result, parallel};

/// Another session counts if it was active this long before one began, or later.
const NEIGHBOUR_MS: u64 = 24 * 3600 * 1000;
/// Each has to be read whole.
const MAX_NEIGHBOURS: usize = 32;

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(crate) struct SessionRecap {
    pub id: String,
    pub provider: String,
    pub title: String,
    #[serde(with = "path_text::optional")]
    #[cfg_attr(test, ts(type = "string | null"))]
    pub folder: Option<PathBuf>,
    #[serde(flatten)]
    pub status: Status,
    #[serde(flatten)]
    pub recap: Recap,
}

/// A recap in two figures.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Outline {
    pub verdict: TestVerdict,
    pub files_changed: usize,
}

impl Outline {
    pub fn is_empty(self) -> bool {
        self.files_changed == 0 && self.verdict == TestVerdict::None
    }
}

impl Archive {
    pub fn outline(&self, conversation: &Conversation) -> Result<Outline> {
        let Recap { tests, files, .. } = self.steps(conversation)?.recap();
        Ok(Outline { verdict: tests.verdict, files_changed: files.len() })
    }

    pub fn recap(&self, conversation: Conversation) -> Result<SessionRecap> {
        self.recaps(&[conversation]).remove(0)
    }

    /// One for each of `conversations`.
    pub fn recaps(&self, conversations: &[Conversation]) -> Vec<Result<SessionRecap>> {
        let own = parallel::map(conversations, |it| {
            self.steps(it).map(|steps| (steps.recap(), Footprint::of(&steps)))
        });
        let began_ms = own
            .iter()
            .flatten()
            .filter(|it| !it.0.files.is_empty())
            .map(|it| it.0.asked.first().and_then(|it| it.at_ms).unwrap_or(0))
            .min();
        let folders: HashSet<&Path> =
            conversations.iter().filter_map(|it| it.folder.as_deref()).collect();
        let mut others: Vec<Conversation> = Vec::new();
        for found in folders
            .iter()
            .zip(began_ms.iter().cycle())
            .flat_map(|(it, ms)| self.active(it, ms.saturating_sub(NEIGHBOUR_MS)))
        {
            let is_same = |it: &Conversation| it.id == found.id;
            if others.len() < MAX_NEIGHBOURS && !conversations.iter().chain(&others).any(is_same) {
                others.push(found);
            }
        }
        let theirs = parallel::map(&others, |it| self.steps(it).map(|steps| Footprint::of(&steps)));
        let everyone: Vec<_> = (conversations
            .iter()
            .zip(&own)
            .filter_map(|(it, read)| Some((&it.id, &read.as_ref().ok()?.1))))
        .chain(
            others.iter().zip(&theirs).filter_map(|(it, read)| Some((&it.id, read.as_ref().ok()?))),
        )
        .collect();
        let recap = |(conversation, read): (&Conversation, &Result<(Recap, Footprint)>)| {
            let (recap, footprint) = read.as_ref().map_err(Clone::clone)?;
            let mut recap = recap.clone();
            for file in &mut recap.files {
                let path = paths::join(&footprint.root, &file.path);
                let others = everyone.iter().filter(|(id, other)| {
                    **id != conversation.id && other.differs_on(footprint, &path)
                });
                file.also_changed_by.extend(others.map(|it| it.0.clone()));
            }
            let Conversation { id, provider, title, folder, status, .. } = conversation.clone();
            Ok(SessionRecap { id, provider, title, folder, status, recap })
        };
        conversations.iter().zip(&own).map(recap).collect()
    }

    fn steps(&self, conversation: &Conversation) -> Result<Steps> {
        Steps::of(&*self.record(conversation)?, Lines::Counted)
    }
}

/// The files that a conversation has changed, each with the calls that did.
struct Footprint {
    root: String,
    calls: HashMap<String, HashSet<u64>>,
}

impl Footprint {
    fn of(steps: &Steps) -> Self {
        let mut calls = HashMap::<_, HashSet<_>>::new();
        for (step, change) in steps.changes() {
            calls.entry(change.path.clone()).or_default().insert(step.call_id);
        }
        Self { root: steps.root.clone(), calls }
    }

    /// Whether it has changed the file by a call of its own. A fork has copies of its parent's.
    fn differs_on(&self, other: &Self, path: &str) -> bool {
        self.calls
            .get(path)
            .is_some_and(|own| other.calls.get(path).is_none_or(|theirs| !own.is_subset(theirs)))
    }
}
