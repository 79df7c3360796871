//! The servers' URLs as people write them. The client libraries pass over a parameter that they do
//! not know, so `sslMode=VERIFY_IDENTITY` would connect unverified. Here each is honoured or refused.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use url::form_urlencoded;

const MYSQL_PARAMETERS: [&str; 8] = [
    "ssl-mode",
    "ssl-ca",
    "ssl-cert",
    "ssl-key",
    "tls-sni-servername",
    "socket",
    "statement-cache-capacity",
    "charset",
];
const SSL_MODES: [&str; 5] = ["DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"];
const AMQP_PARAMETERS: [&str; 5] =
    ["heartbeat", "frame_max", "channel_max", "connection_timeout", "auth_mechanism"];
const REDIS_PARAMETERS: [&str; 1] = ["protocol"];
const SENTINEL_PARAMETERS: [&str; 2] = ["sentinel_username", "sentinel_password"];
/// Other URLs have these three in their own places.
const REDIS_SOCKET_PARAMETERS: [&str; 4] = ["protocol", "db", "user", "pass"];

/// What follows one of these may be the rest of a password that has an `&` in it.
const PASSWORD_PARAMETERS: [&str; 2] = ["pass", "sentinel_password"];

/// How to reach MySQL, for both of the client libraries that do.
#[derive(Clone)]
pub struct Mysql {
    /// It has each parameter in its proper spelling, and an explicit `ssl-mode`.
    pub url: SecretString,
    /// It is in PEM, and `None` if the URL names a CA of its own.
    pub ca: Option<String>,
}

pub fn mysql(setting: &Option<SecretString>, ca: Option<String>) -> Result<Mysql> {
    const VARIABLE: &str = "DATABASE_URL";
    let (base, mut parameters) = split(given(setting, VARIABLE)?, VARIABLE, &MYSQL_PARAMETERS)?;
    ensure!(
        parameters
            .remove("charset")
            .is_none_or(|charset| charset.to_lowercase().starts_with("utf8")),
        "{VARIABLE}: `charset` can only be utf8mb4. Each column is read in its own charset all the same"
    );
    ensure!(
        parameters.contains_key("ssl-cert") == parameters.contains_key("ssl-key"),
        "{VARIABLE}: `ssl-cert` and `ssl-key` go together"
    );
    let has_own_ca = parameters.contains_key("ssl-ca");
    // A CA that is given is meant to be checked against, as MySQL's own client does.
    let implied = match (ca.is_some(), has_own_ca) {
        (true, _) => "VERIFY_IDENTITY",
        (false, true) => "VERIFY_CA",
        (false, false) => "PREFERRED",
    };
    let typed = parameters.get("ssl-mode").map_or(implied, String::as_str);
    let mode = spelling(typed, &SSL_MODES)
        .ok_or_else(|| anyhow!("{VARIABLE}: `ssl-mode` is one of {}", SSL_MODES.join(", ")))?;
    parameters.insert("ssl-mode", mode.to_owned());
    Ok(Mysql {
        url: join(without_last_slash(base), parameters).into(),
        ca: ca.filter(|_| !has_own_ca),
    })
}

pub fn amqp(setting: &Option<SecretString>) -> Result<Vec<String>> {
    ensure!(
        setting.is_some(),
        r#"set AMQP_URL, or `amqp_url` in the config; to run without RabbitMQ, put transport = "direct" at the top of the config"#
    );
    let tidy = |url: String| {
        let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        format!("{}{query}", without_last_slash(base))
    };
    Ok(list(setting, "AMQP_URL", &AMQP_PARAMETERS)?.into_iter().map(tidy).collect())
}

pub fn elasticsearch(setting: &Option<SecretString>) -> Result<Vec<String>> {
    list(setting, "ELASTICSEARCH_URL", &[])
}

pub fn redis(setting: &Option<SecretString>) -> Result<String> {
    let url = given(setting, "REDIS_URL")?;
    ensure!(
        url.matches("://").count() < 2,
        "REDIS_URL is one URL. For several nodes, write the scheme and the password once, as in \
         redis+cluster://:PASSWORD@HOST:PORT,HOST:PORT"
    );
    let scheme = url.split_once(':').map_or(String::new(), |(scheme, _)| scheme.to_lowercase());
    let (url, known) = match url.split_once('?') {
        _ if scheme.ends_with("unix") => (url.to_owned(), &REDIS_SOCKET_PARAMETERS[..]),
        _ if scheme.ends_with("cluster") => (url.to_owned(), &[][..]),
        // A `+` in the sentinels' password stands for itself, as it does in the one before the host.
        Some((base, query)) if scheme.ends_with("sentinel") => {
            (format!("{base}?{}", query.replace('+', "%2B")), &SENTINEL_PARAMETERS[..])
        }
        _ => (url.to_owned(), &REDIS_PARAMETERS[..]),
    };
    let (base, parameters) = split(&url, "REDIS_URL", known)?;
    Ok(join(base, parameters))
}

/// Only a comma before a scheme separates addresses, so a password may hold one.
fn list(
    setting: &Option<SecretString>,
    variable: &str,
    known: &[&'static str],
) -> Result<Vec<String>> {
    let starts_url =
        |text: &str| text.trim_start().trim_start_matches(char::is_alphabetic).starts_with("://");
    let list = given(setting, variable)?.trim_end_matches(',');
    let (mut urls, mut start) = (Vec::new(), 0);
    for (comma, _) in list.match_indices(',').filter(|(at, _)| starts_url(&list[at + 1..])) {
        urls.push(&list[start..comma]);
        start = comma + 1;
    }
    urls.push(&list[start..]);
    urls.into_iter()
        .map(|url| {
            split(url.trim(), variable, known).map(|(base, parameters)| join(base, parameters))
        })
        .collect()
}

/// A client would take the slash for a part of the database's or the vhost's name. After RabbitMQ's
/// port it would name the vhost with an empty name, and not the default one.
fn without_last_slash(base: &str) -> &str {
    if base.ends_with("://") { base } else { base.trim_end_matches('/') }
}

fn given<'a>(setting: &'a Option<SecretString>, variable: &str) -> Result<&'a str> {
    let missing = || format!("set {variable}, or `{}` in the config", variable.to_lowercase());
    setting.as_ref().map(ExposeSecret::expose_secret).with_context(missing)
}

type Parameters = BTreeMap<&'static str, String>;

/// The URL without its parameters, and those under their proper names.
fn split<'a>(
    url: &'a str,
    variable: &str,
    known: &[&'static str],
) -> Result<(&'a str, Parameters)> {
    // Such a URL may still parse, with part of the password as its path, which errors quote.
    let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    ensure!(
        after_scheme.split_once(['/', '?', '#']).is_none_or(|(_, path)| !path.contains('@')),
        "{variable} has an `@` after its host; percent-encode any `/`, `?`, `#` or `@` in its parts"
    );
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let mut parameters = Parameters::new();
    for (typed, value) in form_urlencoded::parse(query.as_bytes()) {
        let Some(name) = spelling(&typed, known) else {
            ensure!(
                !PASSWORD_PARAMETERS.iter().any(|name| parameters.contains_key(name)),
                "{variable} has an unknown parameter after a password. Write an `&` in the password as `%26`; \
                 the parameters are {}",
                known.join(", ")
            );
            let taken = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            bail!(
                "{variable} has the parameter `{typed:.40}`, which Rowrelay would not heed. Remove it; it takes {taken}"
            );
        };
        ensure!(
            parameters.insert(name, value.into_owned()).is_none(),
            "{variable} has `{name}` twice"
        );
    }
    Ok((base, parameters))
}

fn join(base: &str, parameters: Parameters) -> String {
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish() {
        query if query.is_empty() => base.to_owned(),
        query => format!("{base}?{query}"),
    }
}

/// The name that was meant, whatever its case, dashes and underscores.
fn spelling(typed: &str, names: &[&'static str]) -> Option<&'static str> {
    let bare = |name: &str| name.replace(['-', '_'], "").to_lowercase();
    names.iter().copied().find(|name| bare(name) == bare(typed))
}
