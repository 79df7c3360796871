//! The variables that override the config.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Config;
use super::files::read_text;

impl Config {
    pub(super) fn overlay_environment(&mut self) -> Result<()> {
        for (name, setting) in [
            ("DATABASE_URL", &mut self.database_url),
            ("AMQP_URL", &mut self.amqp_url),
            ("ELASTICSEARCH_URL", &mut self.elasticsearch_url),
            ("ELASTICSEARCH_API_KEY", &mut self.elasticsearch_api_key),
            ("REDIS_URL", &mut self.redis_url),
            ("ROWRELAY_TOKEN", &mut self.token),
            ("ROWRELAY_CANAL_PASSWORD", &mut self.canal_password),
        ] {
            if let Some(value) = secret(name)? {
                *setting = Some(value.into());
            }
        }
        if let Some(console) = &mut self.console
            && let Some(address) = variable("ROWRELAY_CONSOLE_LISTEN")
        {
            console.listen = address.parse().context("ROWRELAY_CONSOLE_LISTEN must be IP:PORT")?;
        }
        if let Some(address) = variable("ROWRELAY_CANAL_LISTEN") {
            self.canal.listen = address.parse().context("ROWRELAY_CANAL_LISTEN must be IP:PORT")?;
        }
        if let Some(path) = variable("ROWRELAY_CA_FILE") {
            self.ca_file = Some(path.into());
        }
        if let Some(api) = &mut self.hotel_api
            && let Some(list) = variable("ROWRELAY_HOTEL_LISTEN")
        {
            let addresses = list.split(',').map(|address| address.trim().parse());
            api.listen = addresses
                .collect::<Result<_, _>>()
                .context("ROWRELAY_HOTEL_LISTEN must list IP:PORT addresses")?;
        }
        Ok(())
    }
}

/// The variable's value, or the content of the file that its `_FILE` form names.
///
/// No error shows the path, since the secret itself is easily put there by mistake.
fn secret(name: &str) -> Result<Option<String>> {
    let Some(path) = variable(&format!("{name}_FILE")) else { return Ok(variable(name)) };
    ensure!(variable(name).is_none(), "both {name} and {name}_FILE are set; unset one of them");
    let file = format!("the file that {name}_FILE names");
    let text = read_text(Path::new(&path)).with_context(|| format!("cannot read {file}"))?;
    let value = text.trim();
    ensure!(!value.is_empty(), "{file} is empty");
    ensure!(
        !value.contains('\n') && !value.contains(&format!("{name}=")),
        "{file} must hold only the value, on one line and without `{name}=`"
    );
    Ok(Some(value.to_owned()))
}

/// An empty variable counts as unset, and one from a Windows `.env` file may end in a carriage return.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
