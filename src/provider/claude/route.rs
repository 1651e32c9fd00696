//! Where Claude would send a launch's requests, and whether a log says that they went there.

use super::settings::{ClaudeSettings, HELPERS, Layer, LayerSource};
use crate::Result;
use crate::agent::route::Withheld;
use crate::agent::{Destination, Route, Spec};
use crate::json::{items, text};
use crate::meta::{Env, env_path};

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

const KEY: &str = "ANTHROPIC_API_KEY";
const TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
/// Beside the addresses, these choose the account.
const ACCOUNT: [&str; 4] = [KEY, TOKEN, "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_PROFILE"];
/// These do so at a cloud. Its keys that expire within hours would tell nothing.
const CLOUD_ACCOUNT: [&str; 5] = [
    "AWS_PROFILE",
    "ANTHROPIC_VERTEX_PROJECT_ID",
    "ANTHROPIC_FOUNDRY_RESOURCE",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_AWS_WORKSPACE_ID",
];
const HOW_TO_TRUST: &str =
    "run `claude` there and accept its dialog, or open a pane there in the page of `btw serve`";

pub(super) fn destination(spec: &Spec) -> Result<Destination> {
    let settings = ClaudeSettings::read(spec)?;
    let mut own = spec.env.clone();
    drop_refused_key(spec, &settings, &mut own);
    let env = settings.environment(&own);
    let (route, url) = routes(&env).swap_remove(0);
    let is_cloud = CLOUDS.iter().any(|cloud| is_on(&env, cloud.1));

    let mut destination = Destination::default();
    destination.set_variables(&env, |name| {
        if is_cloud { &CLOUD_ACCOUNT[..] } else { &ACCOUNT }.contains(&name)
    });
    for (_, switch, _) in CLOUDS.iter().filter(|cloud| is_on(&env, cloud.1)) {
        destination.set(&format!("CLAUDE_CODE_USE_{switch}"), "1");
    }
    if route != FIRST_PARTY {
        destination.set_variables(&env, |name| name == url);
        destination
            .set_address(env.get(&url).filter(|it| !it.is_empty()).map_or(route, |it| it), "");
    }
    let helper = settings.applied().rev().find_map(|layer| layer.content[HELPERS[0]].as_str());
    destination.set(HELPERS[0], helper.unwrap_or_default());
    destination.withheld = withheld(spec, &settings, &env);

    if let Some(logged) = &spec.route {
        let checked = check_route(logged, &env).and_then(|()| {
            if is_cloud {
                Ok(())
            } else {
                check_credential(logged, &env, &settings, helper.is_some())
            }
        });
        checked.map_err(|error| destination.withheld.as_ref().map_or(error, Withheld::refusal))?;
    }
    Ok(destination)
}

/// Claude's terminal keeps to the user's sign-in once they have turned a key down. `claude -p`
/// would take the key.
pub(super) fn drop_refused_key(spec: &Spec, settings: &ClaudeSettings, env: &mut Env) {
    let refused = items(&settings.state.custom_api_key_responses["rejected"]);
    let is_refused = |key: &String| refused.iter().any(|end| key.ends_with(text(end)));
    let had_key = spec.route.as_ref().is_some_and(|it| it.credential.as_deref() == Some("key"));
    if !had_key && env.get(KEY).is_some_and(is_refused) {
        env.remove(KEY);
    }
}

/// The untrusted file that would change `env`'s route, unless the log shows that it did not.
fn withheld(spec: &Spec, settings: &ClaudeSettings, env: &Env) -> Option<Withheld> {
    let untrusted = || settings.layers.iter().filter(|it| it.source == LayerSource::Untrusted);
    let trusting = env.clone().into_iter().chain(untrusted().flat_map(Layer::variables)).collect();
    let could_be = |logged: &Route| routes(&trusting).iter().any(|it| it.0 == logged.name);
    let changes_route = |(name, value): (String, String)| {
        let is_address = name.starts_with("ANTHROPIC_") && name.ends_with("_BASE_URL");
        let is_switch = CLOUDS.iter().any(|it| name.strip_prefix("CLAUDE_CODE_USE_") == Some(it.1));
        let is_account = ACCOUNT.iter().chain(&CLOUD_ACCOUNT[1..]).any(|it| *it == name);
        (is_address || is_switch || is_account) && env.get(&name) != Some(&value)
    };
    let routing = untrusted()
        .find(|it| it.content[HELPERS[0]].is_string() || it.variables().any(changes_route))?;
    let file = routing.file.clone();
    spec.route
        .as_ref()
        .is_none_or(could_be)
        .then_some(Withheld { file, how_to_trust: HOW_TO_TRUST })
}

/// A log names only the kind of route, so btw can compare it but never reproduce it.
fn check_route(logged: &Route, env: &Env) -> Result<()> {
    let routes = routes(env);
    let mut known = CLOUDS.iter().map(|cloud| cloud.0).chain([FIRST_PARTY, CUSTOM]);
    if routes.iter().any(|(name, _)| *name == logged.name) {
        return Ok(());
    }
    if !known.any(|name| name == logged.name) {
        return logged.missed(
            "btw cannot tell whether claude would take that route from here",
            "Check that claude is signed in here as the agent was",
        );
    }
    logged.missed(
        &format!("claude would send it to {:?} from here", routes[0].0),
        "Ask with the agent's own ANTHROPIC_BASE_URL and CLAUDE_CODE_USE_ variables, or put them \
         under `env` in Claude's settings.json",
    )
}

fn check_credential(
    logged: &Route,
    env: &Env,
    settings: &ClaudeSettings,
    has_helper: bool,
) -> Result<()> {
    let has = |name| has_helper || env_path(env, name).is_some();
    let has_key = has(KEY) || settings.state.primary_api_key.is_string();
    let (used, remedy) = match logged.credential.as_deref() {
        Some("login") if has(KEY) || has(TOKEN) => {
            ("sign-in", format!("Unset {KEY}, {TOKEN} and any apiKeyHelper"))
        }
        Some("key") if !has_key => ("key", format!("Set {KEY} as the agent had it")),
        Some("token") if !has(TOKEN) => {
            ("token", format!("Set {TOKEN} or apiKeyHelper as the agent had it"))
        }
        _ => return Ok(()),
    };
    logged.missed(&format!("with a {used} that claude would not use from here"), &remedy)
}

fn is_on(env: &Env, cloud: &str) -> bool {
    let switch = env.get(&format!("CLAUDE_CODE_USE_{cloud}"));
    switch.is_some_and(|it| ["1", "true", "yes", "on"].contains(&&*it.to_lowercase()))
}

/// Where Claude sends requests under `env`, each with the variable that can move it. Two clouds
/// can be on at once.
fn routes(env: &Env) -> Vec<(&'static str, String)> {
    let unless_moved = |route, variable: String| {
        let url = env.get(&variable).map_or("", String::as_str);
        let host = url.split("://").last().and_then(|it| it.split(['/', ':']).next());
        let is_own = host.is_some_and(|host| match route {
            FIRST_PARTY => host == OWN_HOSTS[0],
            _ => OWN_HOSTS.iter().any(|own| host.ends_with(own)),
        });
        (if url.is_empty() || is_own { route } else { CUSTOM }, variable)
    };
    let clouds = CLOUDS.iter().filter(|cloud| is_on(env, cloud.1));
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
            assert_eq!(routes(&env)[0].0, route, "{variables}");
        }
    }
}
