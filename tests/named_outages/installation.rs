//! An installation that uses every server, with each role in a process of its own.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use crate::diagnosis::findings;
use crate::support::canal::{Canal, destination};
use crate::support::process::{Launch, Process};
use crate::support::proxy::Proxy;
use crate::support::servers::Server;
use crate::support::wait::{eventually, until_eq};
use crate::support::world::World;

const ROLES: [&str; 6] = ["relay", "binlog", "sinks", "canal", "api", "console"];
const ITEMS: &str =
    "\n[[table]]\nname = 'items'\ncapture = 'binlog'\ncache.prefix = '{name}-items'\n";

/// Rowrelay and `status` reach each server through one proxy.
pub struct Installation {
    processes: HashMap<&'static str, Process>,
    links: HashMap<Server, Proxy>,
    _canal: Canal,
    world: World,
}

impl Installation {
    pub async fn start(world: World) -> Installation {
        world.configure_hotels().await;
        // It reads old values, which the outbox rows of these tests do not have.
        world.edit_config(|config| drop(config["table"][0].as_table_mut().unwrap().remove("core")));
        world.create_table("items").await;
        world.write_config(&(std::fs::read_to_string(world.config_path()).unwrap() + ITEMS));
        let canal = world.add_canal(&destination("shop", "items"));
        world.migrate().await;
        world.rowrelay(&["sample-hotels"]).finish().await.expect_code(0);
        let mut links = HashMap::new();
        for server in Server::ALL {
            links.insert(server, world.proxy(server).await);
        }
        let mut installation =
            Installation { processes: HashMap::new(), links, _canal: canal, world };
        ROLES.into_iter().for_each(|role| installation.spawn(role));
        installation.recovers().await;
        installation
    }

    pub fn spawn(&mut self, role: &'static str) {
        self.processes.insert(role, self.linked(self.world.role(role)).spawn());
    }

    pub fn kill(&mut self, role: &str) {
        self.processes.remove(role).unwrap().kill();
    }

    pub fn process(&self, role: &str) -> &Process {
        &self.processes[role]
    }

    pub fn link(&self, server: Server) -> &Proxy {
        &self.links[&server]
    }

    /// Waits for the first finding, which must be this one and stand alone. It must stay so while
    /// the other parts run into the fault. `holds_up` has the hops, with spaces between.
    pub async fn names(&self, kind: &str, hop: &str, holds_up: &str, writes: bool) {
        let holds_up = self.world.fill(holds_up);
        let holds_up = BTreeSet::from_iter(holds_up.split_whitespace());
        for _ in 0..2 {
            if writes {
                self.write().await;
            }
            let status = eventually("there is a finding", async || {
                let status = self.status().await;
                if findings(&status).is_empty() { Err(status) } else { Ok(status) }
            })
            .await;
            assert_eq!(findings(&status), [format!("{kind} at {hop}")], "{}", status["findings"]);
            let named = status["findings"][0]["holds_up"].as_array().unwrap();
            assert_eq!(BTreeSet::from_iter(named.iter().filter_map(Value::as_str)), holds_up);
            for (name, health) in healths(&status) {
                let wanted = match name {
                    _ if name == hop => "at_fault",
                    _ if holds_up.contains(name) => "unknown",
                    _ => "fine",
                };
                assert_eq!(health, wanted, "{name} in {status}");
            }
        }
    }

    /// Waits until a new write is in every store, and every hop is fine.
    pub async fn recovers(&self) {
        let label = self.write().await;
        self.world.cache_shows("items", 1, &label).await;
        self.world.hotels_agree().await;
        self.world.nothing_is_owed().await;
        until_eq("all is fine", (Value::from("fine"), 14, Vec::new()), async || {
            let status = self.status().await;
            (status["health"].clone(), healths(&status).len(), findings(&status))
        })
        .await;
    }

    /// Changes one row by each capture.
    async fn write(&self) -> String {
        let label = fastrand::u64(..).to_string();
        let statements = format!(
            "UPDATE items SET label = '{label}';
             SET @hotel = (SELECT MIN(id) FROM tb_hotel);
             UPDATE tb_hotel SET price = price + 1 WHERE id = @hotel;
             INSERT INTO rowrelay_outbox (table_name, row_key) VALUES ('tb_hotel', @hotel)"
        );
        self.world.commit(&statements).await;
        label
    }

    async fn status(&self) -> Value {
        self.linked(self.world.rowrelay(&["status", "--json"])).finish().await.json()
    }

    fn linked(&self, launch: Launch) -> Launch {
        self.links.values().fold(launch, Launch::via)
    }
}

/// The name and the health of every hop.
fn healths(status: &Value) -> Vec<(&str, &str)> {
    let mut healths = Vec::new();
    for (list, name) in [("hops", "name"), ("sinks", "name"), ("destinations", "hop")] {
        for hop in status[list].as_array().unwrap() {
            healths.push((hop[name].as_str().unwrap(), hop["health"].as_str().unwrap()));
        }
    }
    healths
}
