//! Redis Cluster and Sentinel over TLS, as users with the least rights.

mod cluster;
mod sentinel;
mod shop;

use std::sync::Arc;

use crate::security::certificates::Authority;
use crate::support::deployment::{Deployment, Kind, Node, Options};
use crate::support::process::{Finished, Launch};
use crate::support::world::World;

/// Every password here holds this, so that no spelling of one can be printed unnoticed.
const SECRET: &str = "hunter2";
/// It has each character that separates the parts of a URL with several hosts.
const PASSWORD: &str = "hunter2,@:/?&+%hunter2";
const LOGIN: &str = "relay:hunter2,%40:%2F%3F&+%25hunter2";

/// What a cache of hashes or JSON needs on one primary.
const BASIC_RIGHTS: &str = "+info +select +scan +evalsha +script|load +get +set +del +unlink \
    +exists +type +ttl +persist +hget +hmget +hgetall +hkeys +hvals +hexists +hset +hincrby +hdel \
    +zadd +zscore +zrange +zcard +zpopmin";

/// A deployment that speaks only TLS, and admits only `relay` to its data.
struct Secured {
    world: World,
    redis: Arc<Deployment>,
    authority: Authority,
}

impl Secured {
    async fn start(kind: Kind, more_rights: &str) -> Secured {
        let (mut world, authority) = (World::new().await, Authority::new());
        let (ca, [certificate, key]) = (authority.file(), authority.identity());
        let options =
            Options { tls: Some([&ca, &certificate, &key]), patient: true, ..Options::default() };
        let redis = world.use_deployment(Deployment::start(kind, options).await);
        let nodes = redis.data_nodes();
        let rules = format!("on >{PASSWORD} ~{{name}}:* ~{{name}}-* {BASIC_RIGHTS} {more_rights}");
        set_user(&nodes, "relay", &world.fill(&rules)).await;
        set_user(&nodes, "default", "off").await;
        shop::create(&world).await;
        Secured { world, redis, authority }
    }

    fn url(&self, login: &str) -> String {
        self.redis.url().replace("//", &format!("//{login}@"))
    }

    fn rowrelay(&self, url: &str, arguments: &[&str]) -> Launch {
        shop::configure_ca(&self.world, &self.authority.file());
        self.world.rowrelay(arguments).env("REDIS_URL", url)
    }

    async fn succeeds(&self, url: &str, arguments: &[&str]) -> String {
        finish(self.rowrelay(url, arguments)).await.expect_code(0)
    }

    /// `doctor` must fail, with one fault that holds all of `naming`, in any case.
    async fn doctor_faults(&self, url: &str, naming: &[&str]) -> String {
        let finished = finish(self.rowrelay(url, &["doctor", "--json"])).await;
        let report = finished.json();
        let checks = report["checks"].as_array().unwrap().iter();
        let faults = checks.filter(|check| check["ok"] == false);
        let faults = Vec::from_iter(faults.map(|check| check["detail"].to_string()));
        finished.expect_code(1);
        let fault = faults.iter().find(|fault| {
            naming.iter().all(|part| fault.to_lowercase().contains(&part.to_lowercase()))
        });
        fault.unwrap_or_else(|| panic!("no fault names {naming:?}: {faults:#?}")).clone()
    }

    /// A wrong password, none, another CA and no TLS are each named, and no password is shown.
    async fn check_refusals(&self) {
        let wrong = self.url("relay:hunter2-wrong");
        self.doctor_faults(&wrong, &["password"]).await;
        self.doctor_faults(&self.redis.url(), &["authentication required"]).await;
        for command in [&["status"][..], &["verify", "plain"], &["count", "plain"]] {
            assert_ne!(finish(self.rowrelay(&wrong, command)).await.code, 0, "{command:?}");
        }
        let rowrelay = self.rowrelay(&wrong, &["run"]).spawn();
        rowrelay.logged("password").await;
        assert_no_password(&rowrelay.log());
        drop(rowrelay);

        let (url, other) = (self.url(LOGIN), Authority::new());
        let doctor = self.rowrelay(&url, &["doctor"]);
        shop::configure_ca(&self.world, &other.file());
        let report = finish(doctor).await.expect_code(1);
        assert!(report.contains("certificate"), "{report}");
        self.doctor_faults(&url.replace("rediss+", "redis+"), &["127.0.0.1:"]).await;
    }
}

async fn set_user(nodes: &[Node], name: &str, rules: &str) {
    let words =
        Vec::from_iter(["ACL", "SETUSER", name].into_iter().chain(rules.split_whitespace()));
    for node in nodes {
        node.call::<()>(&words).await;
    }
}

async fn forget_denials(nodes: &[Node]) {
    for node in nodes {
        node.call::<()>(&["ACL", "LOG", "RESET"]).await;
    }
}

/// The commands, keys and logins that the nodes have refused.
async fn denials(nodes: &[Node]) -> Vec<String> {
    let mut denied = Vec::new();
    for node in nodes {
        let log: Vec<redis::Value> = node.call(&["ACL", "LOG", "100"]).await;
        for entry in log {
            let entry: std::collections::HashMap<String, redis::Value> =
                redis::from_redis_value(entry).unwrap();
            denied.push(redis::from_redis_value_ref(&entry["object"]).unwrap());
        }
    }
    // The client library announces its name, and goes on if it may not.
    denied.retain(|object| object != "client|setinfo");
    denied
}

async fn finish(launch: Launch) -> Finished {
    let finished = launch.finish().await;
    assert_no_password(&finished.stdout);
    assert_no_password(&finished.stderr);
    finished
}

#[track_caller]
fn assert_no_password(output: &str) {
    assert!(!output.contains(SECRET), "a password is in: {output}");
}
