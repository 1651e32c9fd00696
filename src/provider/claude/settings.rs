//! What btw must know from Claude's own settings.

use std::path::PathBuf;

use serde_json::{Map, Value};

use super::account_folder;
use super::runner::FACTS;
use crate::Result;
use crate::agent::{Route, Spec, is_sign_in_variable};
use crate::meta::Env;

const MANAGED: [&str; 2] = [
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
];

const FIRST_PARTY: &str = "anthropic";
const CUSTOM: &str = "customEndpoint";

/// Each cloud as a log names it, with the middle of its `CLAUDE_CODE_USE_` variable and of the
/// `ANTHROPIC_…_BASE_URL` that points it somewhere else.
const CLOUDS: [(&str, &str, &str); 5] = [
    ("bedrock", "BEDROCK", "BEDROCK"),
    ("foundry", "FOUNDRY", "FOUNDRY"),
    ("anthropicAws", "ANTHROPIC_AWS", "AWS"),
    ("mantle", "MANTLE", "BEDROCK_MANTLE"),
    ("vertex", "VERTEX", "VERTEX"),
];
const OWN_HOSTS: [&str; 5] =
    ["api.anthropic.com", ".amazonaws.com", ".api.aws", ".googleapis.com", ".azure.com"];

/// The weakest first.
pub(super) fn files(spec: &Spec) -> Vec<PathBuf> {
    let user = account_folder(&spec.env).join("settings.json");
    [user].into_iter().chain(projects(spec)).chain(MANAGED.map(PathBuf::from)).collect()
}

pub(super) fn is_routed_by_folder(spec: &Spec) -> bool {
    projects(spec).into_iter().filter_map(read).any(|settings| {
        let mut variables = settings["env"].as_object().into_iter().flat_map(Map::keys);
        settings["apiKeyHelper"].is_string() || variables.any(|it| is_sign_in_variable(&FACTS, it))
    })
}

fn projects(spec: &Spec) -> [PathBuf; 2] {
    ["settings.json", "settings.local.json"].map(|it| spec.cwd.join(".claude").join(it))
}

fn read(path: PathBuf) -> Option<Value> {
    std::fs::read_to_string(path).ok()?.trim_start_matches('\u{feff}').parse().ok()
}

/// The launch's variables, and then those that each settings file lays over them.
pub(super) fn environments(spec: &Spec) -> Vec<Env> {
    let in_settings = files(spec).into_iter().filter_map(read).filter_map(|settings| {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        Some(
            settings["env"]
                .as_object()?
                .iter()
                .map(|(name, it)| (name.clone(), plain(it)))
                .collect(),
        )
    });
    [spec.env.clone()].into_iter().chain(in_settings).collect()
}

/// A log names only the kind of route, so btw can compare it but never reproduce it.
pub(super) fn check_route(logged: &Route, env: &Env) -> Result<()> {
    let routes = routes(env);
    let mut known = CLOUDS.iter().map(|cloud| cloud.0).chain([FIRST_PARTY, CUSTOM]);
    if routes.contains(&logged.name.as_str()) {
        return Ok(());
    }
    if !known.any(|name| name == logged.name) {
        return logged.missed(
            "btw cannot tell whether claude would take that route from here",
            "Check that claude is signed in here as the agent was",
        );
    }
    logged.missed(
        &format!("claude would send it to {:?} from here", routes[0]),
        "Ask with the agent's own ANTHROPIC_BASE_URL and CLAUDE_CODE_USE_ variables, or put them \
         under `env` in Claude's settings.json",
    )
}

/// Where Claude sends requests under `env`. Two clouds can be on at once.
fn routes(env: &Env) -> Vec<&'static str> {
    let is_on = |name: String| {
        env.get(&name).is_some_and(|it| ["1", "true", "yes", "on"].contains(&&*it.to_lowercase()))
    };
    let unless_moved = |route, variable: String| {
        let url = env.get(&variable).map_or("", String::as_str);
        let host = url.split("://").last().and_then(|it| it.split(['/', ':']).next());
        let is_own = host.is_some_and(|host| OWN_HOSTS.iter().any(|own| host.ends_with(own)));
        if url.is_empty() || is_own { route } else { CUSTOM }
    };
    let clouds = CLOUDS.iter().filter(|(_, switch, _)| is_on(format!("CLAUDE_CODE_USE_{switch}")));
    let mut routes: Vec<_> = clouds
        .map(|(route, _, url)| unless_moved(*route, format!("ANTHROPIC_{url}_BASE_URL")))
        .collect();
    if routes.is_empty() {
        routes.push(unless_moved(FIRST_PARTY, "ANTHROPIC_BASE_URL".into()));
    }
    routes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_route_follows_from_the_variables() {
        for (variables, route) in [
            ("", FIRST_PARTY),
            ("ANTHROPIC_BASE_URL=https://api.anthropic.com/ CLAUDE_CODE_USE_VERTEX=0", FIRST_PARTY),
            ("ANTHROPIC_BASE_URL=https://api.anthropic.com.example.org", CUSTOM),
            ("CLAUDE_CODE_USE_BEDROCK=True ANTHROPIC_BASE_URL=http://gateway", "bedrock"),
            ("CLAUDE_CODE_USE_BEDROCK=1 ANTHROPIC_BEDROCK_BASE_URL=http://gateway:1", CUSTOM),
        ] {
            let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            let env = pairs.map(|(name, value)| (name.into(), value.into())).collect();
            assert_eq!(routes(&env), [route], "{variables}");
        }
    }
}
