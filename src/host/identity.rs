//! From a block's meta and the config to the command, account and variables that it runs with.

use std::path::PathBuf;

use super::config::{Config, Identity};
use super::store::ChatState;
use crate::agent::{Access, Model, Spec, is_sign_in_variable};
use crate::meta::Env;
use crate::provider::{self, Configured};
use crate::side::spec::ModelWishes;
use crate::{Meta, Question, Result, Source};

impl Config {
    /// A block as a CLI with `access` sees it. A side CLI gets the identity's account, but
    /// nothing that says which agent is acting. An unbound `agentId` changes nothing.
    pub fn source(&self, meta: Meta, mut env: Env, access: Access) -> Source {
        let provider = meta.provider().to_owned();
        // A harness that has a CLI's own name keeps its gateway in side questions too.
        env.extend(self.harness(&provider).into_iter().flat_map(|harness| harness.env.clone()));
        if let Some(identity) = meta.text("agentId").and_then(|id| self.identities.get(id)) {
            inject(identity, &provider, access, &mut env);
        }
        Source { meta, env, default_command: self.command(&provider).map(String::from) }
    }

    /// The spec of a chat's agent, or of a side session beside it.
    pub fn spec(&self, source: &Source, wishes: ModelWishes, access: Access) -> Result<Spec> {
        let name = source.meta.provider();
        let Some(harness) = self.harness(name) else { return source.spec(wishes, access) };
        let mut source = source.clone();
        source.env.extend(harness.env.clone());
        source.meta = source.meta.with("cmd", harness.argv.0.as_str());
        let mut spec = source.spec_on(&Configured, wishes, access);
        spec.args.clone_from(&harness.argv.1);
        spec.family = self.family(name);
        Ok(spec)
    }

    /// The spec of a pane's next main turn.
    pub fn main_spec(&self, meta: &Meta, state: &ChatState, env: Env) -> Result<Spec> {
        let source = self.source(meta.clone(), env, Access::Full);
        let mut spec = self.spec(&source, ModelWishes::default(), Access::Full)?;
        spec.model = state.model.clone().map_or(spec.model, Model::Asked);
        spec.mode = state.mode.clone().or(spec.mode);
        Ok(spec)
    }

    /// Fills in what `question`, which carries its source, leaves open.
    pub fn apply(&self, mut question: Question, is_side_session: bool) -> Question {
        let harness = question.source.as_ref().map_or("", |source| source.meta.provider());
        let asked = question.model.asked.take().filter(|model| !model.trim().is_empty());
        question.model.asked = asked.or_else(|| self.model(harness, &self.family(harness)));
        question.model.effort = question.model.effort.or(self.effort);
        question.timeout = question.timeout.or(self.timeout());
        question.budget =
            question.budget.or(self.budget.filter(|_| !is_side_session).map(Into::into));
        question
    }

    /// Where a provider's CLI is installed.
    pub fn find_cli(&self, provider: &str, env: &Env) -> Result<PathBuf> {
        let mut env = env.clone();
        env.remove(provider::runner(provider)?.facts().account_variable);
        let meta = Meta::default().with("agentProvider", provider).with("cmd:cwd", "/");
        self.source(meta, env, Access::None).spec(ModelWishes::default(), Access::None)?.program()
    }

    /// The provider to use when nothing names one: the first that is installed.
    pub fn default_provider(&self, env: &Env) -> &'static str {
        let names = || provider::runners().map(|runner| runner.facts().name);
        names().find(|name| self.find_cli(name, env).is_ok()).or(names().next()).unwrap_or_default()
    }

    pub fn family(&self, harness: &str) -> String {
        self.harness(harness).and_then(|it| it.family.as_deref()).unwrap_or(harness).to_lowercase()
    }
}

fn inject(identity: &Identity, provider: &str, access: Access, env: &mut Env) {
    let facts = provider::runner(provider).unwrap_or(&Configured).facts();
    let passes = |name: &str| access == Access::Full || is_sign_in_variable(facts, name);
    env.extend(
        identity
            .env
            .clone()
            .into_iter()
            .filter(|(name, _)| passes(name) || name == facts.account_variable),
    );
    if let Some(folder) =
        identity.account_dir.clone().filter(|_| !facts.account_variable.is_empty())
    {
        env.insert(facts.account_variable.into(), folder);
    }
    let author = [("NAME", &identity.git_name), ("EMAIL", &identity.git_email)];
    for (field, value) in author.into_iter().filter(|_| access == Access::Full) {
        for role in ["AUTHOR", "COMMITTER"] {
            env.extend(value.clone().map(|value| (format!("GIT_{role}_{field}"), value)));
        }
    }
}
