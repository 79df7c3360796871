//! The config's `[canal]`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::Result;
use ipnet::IpNet;
use rowrelay_change::TableName;
use rowrelay_replication::{Filter, Target, is_shadow};
use rowrelay_runtime::refuse_all;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

const LONGEST_NAME: usize = 128;

/// Where clients connect, who may, and what they can ask for.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: SocketAddr,
    pub user: Option<String>,
    /// The clients that need no password.
    pub trust: Vec<Network>,
    #[serde(rename = "destination")]
    pub destinations: Vec<Destination>,
}

/// One address, or a range of them.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Network(pub IpNet);

/// One stream of changes, with a cursor of its own.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    pub name: String,
    #[serde(rename = "match")]
    filter: Filter,
    deny: Option<Filter>,
    /// Each is `column`, or `schema.table.column`.
    #[serde(default)]
    pub exclude: Vec<String>,
    /// Where it begins while it has no cursor.
    #[serde(default)]
    pub start: Target,
}

impl Default for Settings {
    fn default() -> Settings {
        let listen = (Ipv4Addr::LOCALHOST, 11111).into();
        Settings { listen, user: None, trust: Vec::new(), destinations: Vec::new() }
    }
}

impl Settings {
    /// Refuses a file that is wrong whatever the servers are like.
    pub fn check(&self, password: Option<&SecretString>) -> Result<()> {
        let has_password = password.is_some_and(|password| !password.expose_secret().is_empty());
        let is_local = self.listen.ip().to_canonical().is_loopback();
        match (&self.user, has_password) {
            _ if self.destinations.is_empty() => {}
            (Some(_), false) => {
                refuse_all!("`canal.user` is set, so ROWRELAY_CANAL_PASSWORD must be too")
            }
            (None, true) => {
                refuse_all!("ROWRELAY_CANAL_PASSWORD is set, so `canal.user` must be too")
            }
            (None, false) if !is_local && self.trust.is_empty() => refuse_all!(
                "`canal.listen` is {}, which is not loopback. Set `canal.user` and ROWRELAY_CANAL_PASSWORD, \
                 or list the clients' addresses in `canal.trust`",
                self.listen
            ),
            _ => {}
        }
        for (index, Destination { name, .. }) in self.destinations.iter().enumerate() {
            let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
            if name.is_empty() || name.len() > LONGEST_NAME || !is_plain {
                refuse_all!(
                    "the name of a Canal destination has 1 to {LONGEST_NAME} letters, digits, `_`, `-` and `.`, unlike {name:?}"
                );
            }
            if self.destinations[..index].iter().any(|earlier| earlier.name == *name) {
                refuse_all!("two Canal destinations are named `{name}`");
            }
        }
        Ok(())
    }
}

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Network, String> {
        let text = text.trim();
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        network
            .map(Network)
            .map_err(|_| format!("`{text}` is not an address, nor a range such as `10.2.0.0/24`"))
    }
}

impl Destination {
    /// The name must have its schema.
    pub fn matches(&self, name: &TableName) -> bool {
        let fits = |filter: &Filter| filter.matches(name.schema_or(""), &name.table);
        fits(&self.filter) && !self.deny.as_ref().is_some_and(fits) && !is_shadow(&name.table)
    }

    /// What its lease, its record of activity and its reader are called.
    pub fn hop(&self) -> String {
        Destination::hop_of(&self.name)
    }

    /// The same for a destination that the config may no longer have.
    pub fn hop_of(name: &str) -> String {
        format!("canal.{name}")
    }
}
