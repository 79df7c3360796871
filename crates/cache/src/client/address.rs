//! The forms of REDIS_URL.

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

use super::node::Node;

/// No message quotes the URL, which may hold a password.
pub const FORMS: &str = "REDIS_URL must have the form redis[s]://[USER:PASSWORD@]HOST:PORT[/DB], \
    redis[s]+sentinel://[USER:PASSWORD@]HOST:PORT,HOST:PORT/MASTER[/DB] or \
    redis[s]+cluster://[USER:PASSWORD@]HOST:PORT,HOST:PORT";

/// How the primaries are found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Deployment {
    Single,
    Sentinel { master: String },
    Cluster,
}

pub struct Address {
    pub deployment: Deployment,
    /// The server itself, the sentinels, or some nodes of the cluster.
    pub listed: Vec<Node>,
    /// The same sentinels with the primary's credentials, unless they have their own.
    pub listed_with_credentials: Vec<Node>,
    scheme: String,
    /// `USER:PASSWORD@`, as it was typed.
    credentials: String,
    database: u32,
    ca: Option<String>,
}

impl Address {
    pub fn parse(url: &str, ca: Option<&str>) -> Result<Address> {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        let scheme = scheme.to_lowercase();
        let (scheme, suffix) = scheme.split_once('+').unwrap_or((&scheme, ""));
        let mut address = Address {
            deployment: Deployment::Single,
            listed: Vec::new(),
            listed_with_credentials: Vec::new(),
            scheme: scheme.to_owned(),
            credentials: String::new(),
            database: 0,
            ca: ca.map(String::from),
        };
        if !["sentinel", "cluster"].contains(&suffix) {
            address.listed.push(Node::new(url, ca)?);
            return Ok(address);
        }
        // A URL has one host, so the list is cut out before the rest is parsed.
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (credentials, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let tail = Url::parse(&format!("redis://host{tail}")).map_err(|_| anyhow!(FORMS))?;
        let mut path = tail.path().split('/').filter(|segment| !segment.is_empty());
        address.credentials = credentials.to_owned();
        if suffix == "cluster" {
            address.deployment = Deployment::Cluster;
            ensure!(tail.query().is_none() && tail.fragment().is_none(), FORMS);
            ensure!(path.all(|it| it == "0"), "Redis Cluster has only database 0. {FORMS}");
            address.listed = address.nodes(hosts, 6379, credentials)?;
            return Ok(address);
        }
        let master = path.next().with_context(|| format!("the master is not named. {FORMS}"))?;
        let master = percent_decode_str(master).decode_utf8_lossy().into_owned();
        address.deployment = Deployment::Sentinel { master };
        address.database = path.next().map_or(Ok(0), str::parse).map_err(|_| anyhow!(FORMS))?;
        ensure!(path.next().is_none() && tail.fragment().is_none(), FORMS);
        let own = sentinel_credentials(&tail)?;
        address.listed = address.nodes(hosts, 26379, &own)?;
        if own.is_empty() && !credentials.is_empty() {
            address.listed_with_credentials = address.nodes(hosts, 26379, credentials)?;
        }
        Ok(address)
    }

    /// A server that a sentinel or the cluster has named.
    pub fn node(&self, host: &str, port: u16) -> Result<Node> {
        let Address { scheme, credentials, database, .. } = self;
        let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        Node::new(&format!("{scheme}://{credentials}{host}:{port}/{database}"), self.ca.as_deref())
    }

    fn nodes(&self, hosts: &str, usual_port: u16, credentials: &str) -> Result<Vec<Node>> {
        let mut nodes = Vec::<Node>::new();
        for host in hosts.split(',').map(str::trim).filter(|host| !host.is_empty()) {
            let mut url = Url::parse(&format!("{}://{credentials}{host}", self.scheme))
                .map_err(|_| anyhow!(FORMS))?;
            url.set_port(url.port().or(Some(usual_port))).map_err(|()| anyhow!(FORMS))?;
            let node = Node::new(url.as_str(), self.ca.as_deref())?;
            // One that is listed twice must not have two votes.
            if nodes.iter().all(|other| other.name != node.name) {
                nodes.push(node);
            }
        }
        ensure!(!nodes.is_empty(), FORMS);
        Ok(nodes)
    }
}

/// `USER:PASSWORD@` from the URL's parameters, or nothing.
fn sentinel_credentials(url: &Url) -> Result<String> {
    let (mut user, mut password) = (String::new(), None);
    for (name, value) in url.query_pairs() {
        let value = utf8_percent_encode(&value, NON_ALPHANUMERIC).to_string();
        match &*name {
            "sentinel_username" => user = value,
            "sentinel_password" => password = Some(value),
            _ => bail!(
                "REDIS_URL takes only the parameters `sentinel_username` and `sentinel_password`"
            ),
        }
    }
    ensure!(
        user.is_empty() || password.is_some(),
        "REDIS_URL has a `sentinel_username` and no `sentinel_password`"
    );
    Ok(password.map(|password| format!("{user}:{password}@")).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_may_lack_a_port_repeat_and_have_spaces_around_them() {
        let url = "Redis+Sentinel://u:p%2Cw@a, b:1,[::1]:2,b:1,/my%20shop/3?sentinel_password=x@y";
        let address = Address::parse(url, None).unwrap();
        let names = Vec::from_iter(address.listed.iter().map(|node| node.name.as_str()));
        assert_eq!(names, ["a:26379", "b:1", "::1:2"]);
        assert_eq!(address.deployment, Deployment::Sentinel { master: "my shop".into() });
        assert_eq!(address.database, 3);
    }

    #[test]
    fn a_bad_url_is_refused_and_its_password_is_not_quoted() {
        for (url, naming) in [
            ("redis+sentinel://:secret@a:1", "master is not named"),
            ("redis+sentinel://:secret@a:1/m/x", "must have the form"),
            ("redis+sentinel://a:1/m?password=secret", "only the parameters"),
            ("redis+cluster://:secret@a:1/2", "only database 0"),
            ("redis+cluster://u:secret/x@a:1", "must have the form"),
            ("redis+cluster://:secret@", "must have the form"),
            ("redis://:secret@a:1,b:2", "redis[s]+cluster://"),
            ("http+cluster://:secret@a:1", "must have the form"),
        ] {
            let error = format!("{:#}", Address::parse(url, None).err().unwrap());
            assert!(error.contains(naming) && !error.contains("secret"), "{url}: {error}");
        }
    }
}
