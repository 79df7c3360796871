//! A thousand tables with caches. Three benchmarks share them, as they take minutes to set up.

mod busy;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use sqlx::{Executor, MySqlConnection, Row};

use crate::figures::{ROUNDS, Rounds, beside_limit, peak_megabytes, processor_seconds, single};
use crate::support::process::Process;
use crate::support::servers::{Server, servers};
use crate::support::wait::until;
use crate::support::world::World;
use crate::{narrow, shrunk};

pub const NAMES: [&str; 3] = ["tables", "busy", "appear"];
pub const TABLES: u64 = 1000;

/// The fields are dropped in this order.
struct Crowd {
    process: Process,
    world: World,
    /// All but `busy`, which is empty at first. Each has one row.
    idle: Vec<String>,
}

pub async fn run(tables: u64, wanted: impl Fn(&str) -> bool) {
    let alone_before = if wanted("busy") { Some(busy::alone().await) } else { None };
    let started = Instant::now();
    let crowd = Crowd::start(tables.max(2)).await;
    println!("{tables} tables were created and loaded in {:.0?}", started.elapsed());
    if wanted("tables") {
        crowd.idle_cost().await;
    }
    let among = if wanted("busy") { Some(busy::measure(&crowd.world).await) } else { None };
    if wanted("appear") {
        crowd.one_comes_and_goes().await;
    }
    for table in &crowd.idle {
        narrow::assert_delivered(&crowd.world, table).await;
    }
    drop(crowd);
    if let Some((before, among)) = alone_before.zip(among) {
        println!("busy: one table among {tables}, beside the same table alone");
        among.report_beside(&before, &busy::alone().await);
    }
}

impl Crowd {
    /// Half of the tables are captured from the binlog, and half from the outbox.
    async fn start(tables: u64) -> Crowd {
        let mut idle = Vec::from_iter((1..tables - tables / 2).map(|nth| format!("plain_{nth}")));
        let outbox = Vec::from_iter(idle.iter().map(String::as_str).chain([busy::TABLE]));
        let world = narrow::world(&outbox, narrow::LOGGED_TABLES).await;
        for table in (0..tables / 2).map(|nth| format!("logged_{nth}")) {
            world.sql(&format!("CREATE TABLE {table} {}", narrow::DEFINITION)).await;
            idle.push(table);
        }
        let inserts = idle.iter().map(|table| format!("INSERT INTO {table} VALUES (1, 1);"));
        world.commit(inserts.collect::<String>().trim_end_matches(';')).await;
        Crowd { process: narrow::start(&world, idle.len() + 1).await, world, idle }
    }

    async fn idle_cost(&self) {
        let round = Duration::from_secs(shrunk(10).max(2));
        println!("tables: every role and no writes, for {round:?} a round");
        // The last marks and checkpoints follow the first load by a few seconds.
        tokio::time::sleep(round).await;
        let mut mysql = self.world.connect().await;
        let [mysqld, broker] =
            [Server::Mysql, Server::Rabbitmq].map(|server| server.pid().unwrap());
        let pids = [self.process.id(), mysqld, broker];
        let (mut shares, mut rate) = (<[Rounds; 3]>::default(), Rounds::default());
        for _ in 0..ROUNDS {
            let (before, sent) = (pids.map(processor_seconds), statements(&mut mysql).await);
            tokio::time::sleep(round).await;
            for ((share, pid), before) in shares.iter_mut().zip(pids).zip(before) {
                share.push((processor_seconds(pid) - before) / round.as_secs_f64() * 100.0);
            }
            // The statement that asks is counted too.
            rate.push((statements(&mut mysql).await - sent - 1) as f64 / round.as_secs_f64());
        }
        let connections = servers(&["rabbitmqctl", "list_connections", "name"]).await;
        let connections = connections.matches(" -> ").count();
        assert!(connections > 0, "RabbitMQ lists no connection");

        rate.report_beside_limit("statements to MySQL", "a second", 50.0);
        shares[0].report_beside_limit("Rowrelay", "% of a core", 2.0);
        shares[1].report("MySQL, with its own idle work", "% of a core");
        shares[2].report("RabbitMQ, with its own idle work", "% of a core");
        let peak = peak_megabytes(&self.process).unwrap();
        beside_limit("peak memory, the first loads included", peak, "MB", 150.0);
        beside_limit("AMQP connections", connections as f64, "", 10.0);
        assert_eq!(self.world.findings().await, [""; 0]);
    }

    async fn one_comes_and_goes(&self) {
        println!("appear: a table that matches the config is created with a row, and dropped");
        let (world, consumers_before) = (&self.world, consumers().await);
        assert!(consumers_before.len() > self.idle.len(), "some sinks have no consumer");
        let [mut coming, mut going] = <[Rounds; 2]>::default();
        for round in 0..ROUNDS {
            let table = format!("logged_{}", self.idle.len() + round + 1);
            let row = narrow::row_key(world, &table, 1);
            narrow::settle().await;
            world.sql(&format!("CREATE TABLE {table} {}", narrow::DEFINITION)).await;
            let created = Instant::now();
            world.sql(&format!("INSERT INTO {table} VALUES (1, 1)")).await;
            narrow::assert_delivered(world, &table).await;
            coming.push(created.elapsed().as_secs_f64());

            world.sql(&format!("DROP TABLE {table}")).await;
            let dropped = Instant::now();
            until("the row is gone", async || world.hash(&row).await.is_empty()).await;
            going.push(dropped.elapsed().as_secs_f64());
        }
        coming.report_beside_limit("until its row and its count are in Redis", "s", 5.0);
        going.report_beside_limit("until its row is gone", "s", 5.0);
        let restarts = consumers_before.difference(&consumers().await).count();
        single("other sinks that restarted", restarts as f64, "; target: none");
    }
}

/// All that MySQL's clients have sent.
async fn statements(mysql: &mut MySqlConnection) -> u64 {
    let status = mysql.fetch_one("SHOW GLOBAL STATUS LIKE 'Questions'").await.unwrap();
    status.get_unchecked::<&str, _>(1).parse().unwrap()
}

/// As RabbitMQ lists them. One that restarts comes back on another channel or with another tag.
async fn consumers() -> BTreeSet<String> {
    let list = ["rabbitmqctl", "list_consumers", "queue_name", "channel_pid", "consumer_tag"];
    servers(&list)
        .await
        .lines()
        .filter(|line| line.contains(".cache."))
        .map(str::to_owned)
        .collect()
}
