//! A real Canal server, reading a world's MySQL.

use serde_json::{Value, json};
use sqlx::{Connection, MySqlConnection, Row};

use crate::peer::{Driven, Peer};
use crate::support::port::Port;
use crate::support::servers::Server;
use crate::support::world::World;

/// The newest whose server is published as a library.
pub const VERSION: &str = "1.1.7";

/// It has no destination until it is told to start one.
pub struct Canal {
    pub server: Driven,
    pub port: Port,
}

/// A place in the binlog.
pub struct Place {
    pub file: String,
    pub offset: u64,
    /// Empty on a server without GTIDs.
    pub gtids: String,
}

impl Canal {
    pub async fn start(world: &World, java_options: &[&str]) -> Canal {
        create_account(world).await;
        let (peer, port) = (Peer::install("server", VERSION).await, Port::reserve());
        let ports = [port.number(), world.url(Server::Mysql).port().unwrap()];
        let [own_port, mysql_port] = ports.map(|port| port.to_string());
        let own = ["CanalServer", &own_port, &mysql_port, &world.name];
        Canal { server: peer.java(&[java_options, &own].concat()), port }
    }
}

impl Place {
    pub async fn now(world: &World) -> Place {
        let status = world.rows("SHOW BINARY LOG STATUS").await.remove(0);
        Place {
            file: status.get_unchecked("File"),
            offset: status.get_unchecked("Position"),
            gtids: status.get_unchecked("Executed_Gtid_Set"),
        }
    }

    /// As Canal takes it, and as Rowrelay's `start` does. A GTID set puts Canal in its GTID mode.
    pub fn spellings(&self, by_gtid: bool) -> (Value, String) {
        if by_gtid {
            return (json!({ "gtid": self.gtids }), self.gtids.clone());
        }
        let position = json!({ "journalName": self.file, "position": self.offset });
        (position, format!("{}:{}", self.file, self.offset))
    }
}

/// Makes an account that can read the binlog. Its name and its password are the world's name.
pub async fn create_account(world: &World) {
    world
        .sql(
            "CREATE USER {name} IDENTIFIED BY '{name}';
             GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {name}",
        )
        .await;
    // Canal can sign in only once MySQL has cached the password from another client.
    let mut url = world.url(Server::Mysql);
    url.set_username(&world.name).and_then(|()| url.set_password(Some(&world.name))).unwrap();
    MySqlConnection::connect(url.as_str()).await.unwrap().close().await.unwrap();
}

/// The call that connects a client to a destination, with a user and a password that may be empty.
pub fn connect(port: &Port, destination: &str, [user, password]: [&str; 2]) -> Value {
    let port: u16 = port.to_string().parse().unwrap();
    json!(["connect", port, destination, user, password])
}
