//! Where opencode would send a launch's requests.

use serde_json::Value;

use super::settings::OpencodeSettings;
use crate::Result;
use crate::agent::route::Withheld;
use crate::agent::{Destination, Spec};
use crate::json::{items, text};
use crate::provider::target::Target;

const HOW_TO_TRUST: &str = "open a pane there in the page of `btw serve`";

pub(super) fn destination(spec: &Spec) -> Result<Destination> {
    let settings = OpencodeSettings::as_they_are(spec)?;
    let target = Target::choose(spec, &settings.models(false))?;
    let (name, carried) =
        (target.provider.as_deref().unwrap_or_default(), Value::from(settings.carried()));
    let provider = &carried["provider"][name];
    let mut destination = target.destination(&spec.env, provider["options"]["baseURL"].as_str());
    for key in ["baseURL", "apiKey"] {
        destination.set(&format!("provider.{name}.options.{key}"), text(&provider["options"][key]));
    }
    destination
        .set_variables(&spec.env, |name| items(&provider["env"]).iter().any(|it| it == name));
    destination.withheld =
        settings.withheld.map(|file| Withheld { file, how_to_trust: HOW_TO_TRUST });
    Ok(destination)
}
