//! What needs Elasticsearch's own security: API keys, their privileges, and its CA.
//!
//! `make test` runs these on the sets whose search server has it.

use reqwest::Method;
use serde_json::{Value, json};
use url::Url;

use crate::support::items::Outbox::Payload;
use crate::support::items::item;
use crate::support::process::Launch;
use crate::support::servers::{Server, servers};
use crate::support::wait::{eventually, until_eq};
use crate::support::world::World;

/// What docs/security.md tells the operator to grant.
const DOCUMENTED: &[&str] = &["manage", "read", "write"];

/// A world with `items`, whose search server asks for credentials and speaks only TLS.
struct Secured {
    world: World,
    /// With the superuser's password.
    url: Url,
    ca_file: String,
    http: reqwest::Client,
}

impl Secured {
    async fn new() -> Secured {
        let world = World::new().await.with_items().await;
        servers(&["up", "secured"]).await;
        let printed = servers(&["secured-env"]).await;
        let values: Vec<_> = printed.lines().map(|line| line.split_once('=').unwrap().1).collect();
        let (url, ca_file) = (values[0].parse().unwrap(), values[1].to_owned());
        let ca = reqwest::Certificate::from_pem(&std::fs::read(&ca_file).unwrap()).unwrap();
        let http = reqwest::Client::builder().no_proxy().add_root_certificate(ca).build().unwrap();
        Secured { world, url, ca_file, http }
    }

    /// Trusts its CA for every server, which MySQL's URL then has to undo.
    fn with_key(&self, key: &str, arguments: &[&str]) -> Launch {
        let mysql = self.world.url(Server::Mysql);
        self.world
            .rowrelay(arguments)
            .env("ROWRELAY_CA_FILE", &self.ca_file)
            .env("DATABASE_URL", format!("{mysql}?ssl-mode=required"))
            .env("ELASTICSEARCH_URL", self.url.origin().ascii_serialization())
            .env("ELASTICSEARCH_API_KEY", key)
    }

    /// One request as the superuser.
    async fn call(&self, method: Method, path: &str, body: Option<Value>) -> Value {
        let mut request = self.http.request(method, self.url.join(&self.world.fill(path)).unwrap());
        if let Some(body) = body {
            request = request.json(&body);
        }
        request.send().await.unwrap().json().await.unwrap()
    }

    /// `ID:KEY` of a new key with these privileges on the world's indices, and none on the cluster.
    async fn key(&self, privileges: &[&str], expiration: &str) -> String {
        let name = &self.world.name;
        let indices = json!([{ "names": [name, format!("{name}-*")], "privileges": privileges }]);
        let roles = json!({ "rowrelay": { "indices": indices } });
        let wanted = json!({ "name": name, "expiration": expiration, "role_descriptors": roles });
        let made = self.call(Method::POST, "_security/api_key", Some(wanted)).await;
        let part = |name: &str| made[name].as_str().unwrap_or_else(|| panic!("{made}")).to_owned();
        format!("{}:{}", part("id"), part("api_key"))
    }

    async fn shows(&self, id: u64, label: Option<&str>) {
        let wanted = label.map_or(Value::Null, |label| item(id, label));
        until_eq(&format!("document {id} is right"), wanted, async || {
            self.call(Method::GET, &format!("{{name}}/_doc/{id}"), None).await["_source"].clone()
        })
        .await;
    }

    /// Waits until a finding of `status` has all these words.
    async fn finding_has(&self, key: &str, words: &[&str]) {
        eventually("`status` names the cause", async || {
            let status = self.with_key(key, &["status", "--json"]).finish().await.json();
            let findings = status["findings"].to_string();
            words.iter().all(|word| findings.contains(word)).then_some(()).ok_or(findings)
        })
        .await;
    }
}

/// The checks that failed, as text.
async fn faults(doctor: Launch) -> String {
    let finished = doctor.finish().await;
    let report = finished.json();
    assert_eq!(finished.code, 1, "{report}");
    let checks = report["checks"].as_array().unwrap();
    checks.iter().filter(|check| check["ok"] == false).map(Value::to_string).collect()
}

#[tokio::test]
#[ignore = "needs Elasticsearch's security, which OpenSearch lacks"]
async fn a_key_with_the_documented_privileges_serves_every_command() {
    let secured = Secured::new().await;
    let (world, key) = (&secured.world, secured.key(DOCUMENTED, "1h").await);
    secured.with_key(&key, &["doctor"]).finish().await.expect_code(0);
    let rowrelay = secured.with_key(&key, &["run"]).spawn();
    world.commit(&Payload.put_all(1..=2, "first")).await;
    secured.shows(2, Some("first")).await;
    for command in ["backfill", "reindex", "verify"] {
        secured.with_key(&key, &[command, "items"]).finish().await.expect_code(0);
    }
    world.commit(&(Payload.put(1, "second") + &Payload.delete(2))).await;
    secured.shows(1, Some("second")).await;
    secured.shows(2, None).await;
    assert!(!rowrelay.log().contains(key.split_once(':').unwrap().1));
}

#[tokio::test]
#[ignore = "needs Elasticsearch's security, which OpenSearch lacks"]
async fn a_key_that_cannot_write_or_delete_is_told_the_privilege_and_loses_nothing() {
    let secured = Secured::new().await;
    let (world, whole) = (&secured.world, secured.key(DOCUMENTED, "1h").await);
    let reader = secured.key(&["manage", "read"], "1h").await;
    let indexer = secured.key(&["manage", "read", "index"], "1h").await;
    for key in [&reader, &indexer] {
        let said = faults(secured.with_key(key, &["doctor", "--json"])).await;
        assert!(said.contains("privilege") && said.contains("write"), "{said}");
    }

    let rowrelay = secured.with_key(&whole, &["run"]).spawn();
    world.commit(&Payload.put_all(1..=2, "first")).await;
    secured.shows(2, Some("first")).await;
    rowrelay.kill();
    world.commit(&(Payload.put(1, "second") + &Payload.delete(2))).await;
    for key in [&reader, &indexer] {
        let said = faults(secured.with_key(key, &["doctor", "--json"])).await;
        assert!(said.contains("privilege") && said.contains("write"), "{said}");
    }
    let rowrelay = secured.with_key(&indexer, &["run"]).spawn();
    world.outbox_drains().await;
    secured.finding_has(&indexer, &["privilege"]).await;
    rowrelay.kill();
    assert_eq!(world.parked_keys().await, []);

    let _rowrelay = secured.with_key(&whole, &["run"]).spawn();
    secured.shows(1, Some("second")).await;
    secured.shows(2, None).await;
}

#[tokio::test]
#[ignore = "needs Elasticsearch's security, which OpenSearch lacks"]
async fn a_wrong_expired_or_withdrawn_key_is_a_refused_sign_in_and_not_an_outage() {
    let secured = Secured::new().await;
    let expired = secured.key(DOCUMENTED, "1ms").await;
    let withdrawn = secured.key(DOCUMENTED, "1h").await;
    let id = withdrawn.split_once(':').unwrap().0;
    let wrong = format!("{id}:not-the-right-secret-00");
    let rowrelay = secured.with_key(&withdrawn, &["run"]).spawn();
    secured.world.commit(&Payload.put(1, "first")).await;
    secured.shows(1, Some("first")).await;

    let refused = async |key: &str| {
        let said = faults(secured.with_key(key, &["doctor", "--json"])).await;
        assert!(said.contains("sign-in") && said.contains("ELASTICSEARCH_API_KEY"), "{said}");
        assert!(
            !said.contains("is up") && !said.contains(key.split_once(':').unwrap().1),
            "{said}"
        );
    };
    refused(&wrong).await;
    refused(&expired).await;
    secured.call(Method::DELETE, "_security/api_key", Some(json!({ "ids": [id] }))).await;
    refused(&withdrawn).await;

    secured.world.commit(&Payload.put(1, "second")).await;
    rowrelay.logged("sign-in").await;
    secured.finding_has(&withdrawn, &["sign-in"]).await;
    rowrelay.kill();
    let _rowrelay = secured.with_key(&secured.key(DOCUMENTED, "1h").await, &["run"]).spawn();
    secured.shows(1, Some("second")).await;
}

#[tokio::test]
#[ignore = "needs Elasticsearch's security, which OpenSearch lacks"]
async fn the_search_servers_own_ca_leaves_mysql_with_its_stock_certificate() {
    let secured = Secured::new().await;
    let world = &secured.world;
    let launch = |arguments| world.rowrelay(arguments).env("ELASTICSEARCH_URL", &secured.url);
    let said = faults(launch(&["doctor", "--json"])).await;
    assert!(said.contains("certificate") && said.contains("elasticsearch_ca_file"), "{said}");
    // For all servers, it fails MySQL, and the advice must not be to do what was done.
    let for_all = launch(&["doctor", "--json"]).env("ROWRELAY_CA_FILE", &secured.ca_file);
    let said = faults(for_all).await;
    assert!(said.contains("MySQL") && said.contains("that server's own key"), "{said}");

    // The path is relative to the config.
    std::fs::copy(&secured.ca_file, world.directory.path().join("http_ca.crt")).unwrap();
    world.edit_config(|config| {
        config.insert("elasticsearch_ca_file".into(), "http_ca.crt".into());
    });
    launch(&["doctor"]).finish().await.expect_code(0);
    let _rowrelay = launch(&["run"]).spawn();
    world.commit(&Payload.put(1, "secure")).await;
    secured.shows(1, Some("secure")).await;
}
