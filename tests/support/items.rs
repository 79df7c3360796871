//! A world that follows one plain table, `items (id, label)`, written with plain SQL.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use lapin::options::{BasicPublishOptions, QueueDeclareOptions};
use lapin::{Confirmation, Queue};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Executor, MySqlConnection, Row};

use super::process::Process;
use super::search::same;
use super::wait::{eventually, until_eq};
use super::world::World;

/// The sink that fills the index.
pub const SEARCH: &str = "search.{name}";

const TABLE: &str = "CREATE TABLE items (id BIGINT PRIMARY KEY, label TEXT NOT NULL)";
const CONFIG: &str = r#"
name = "{name}"

[[table]]
name = "items"

[table.search]
index = "{name}"
"#;

/// What a write leaves in the outbox. The methods return SQL, to be run in a transaction.
#[derive(Clone, Copy, Debug)]
pub enum Outbox {
    Nothing,
    KeyOnly,
    Payload,
}

impl Outbox {
    pub fn put(self, id: u64, label: &str) -> String {
        self.put_all(id..=id, label)
    }

    /// Inserts or updates each row.
    pub fn put_all(self, ids: RangeInclusive<u64>, label: &str) -> String {
        let rows = list(ids.clone().map(|id| format!("({id}, '{label}')")));
        let write =
            format!("INSERT INTO items VALUES {rows} ON DUPLICATE KEY UPDATE label = '{label}';");
        write + &self.append("update", ids, label)
    }

    pub fn delete(self, id: u64) -> String {
        format!("DELETE FROM items WHERE id = {id};") + &self.append("delete", id..=id, "")
    }

    /// Only the outbox rows, with no write to the table.
    pub fn append(self, op: &str, ids: RangeInclusive<u64>, label: &str) -> String {
        let payload = |id| json!({ "format": 1, "row": item(id, label) });
        let rows = match self {
            Outbox::Nothing => return String::new(),
            Outbox::KeyOnly => list(ids.map(|id| format!("('items', {id}, NULL, NULL)"))),
            Outbox::Payload => {
                list(ids.map(|id| format!("('items', {id}, '{op}', '{}')", payload(id))))
            }
        };
        format!("INSERT INTO rowrelay_outbox (table_name, row_key, op, payload) VALUES {rows};")
    }
}

/// An open transaction of the application. Dropping it rolls it back.
pub struct Transaction(MySqlConnection);

impl Transaction {
    pub async fn run(&mut self, statements: &str) {
        self.0.execute(AssertSqlSafe(statements)).await.unwrap();
    }

    pub async fn commit(mut self) {
        self.run("COMMIT").await;
    }
}

/// A row, which is also its document.
pub fn item(id: u64, label: &str) -> Value {
    json!({ "id": id, "label": label })
}

/// A change as it travels through RabbitMQ. With no label it is a delete.
pub fn change(id: u64, version: u64, label: Option<&str>) -> Value {
    json!({
        "id": uuid::Uuid::new_v4(),
        "key": id.to_string(),
        "op": if label.is_some() { "update" } else { "delete" },
        "version": version,
        "written_at": chrono::Utc::now().timestamp_micros(),
        "row": label.map(|label| item(id, label)),
    })
}

impl World {
    /// Configured, with nothing automatic. Does not migrate. `more` continues `[table.search]`.
    pub async fn configure_items(&self, more: &str) {
        self.sql(TABLE).await;
        self.write_config(&format!("{CONFIG}{more}"));
        self.set_automatic(false);
    }

    /// Configured and migrated.
    pub async fn with_items(self) -> World {
        self.with_items_and("").await
    }

    pub async fn with_items_and(self, more: &str) -> World {
        self.configure_items(more).await;
        self.migrate().await;
        self
    }

    /// A relay that has declared its queues.
    pub async fn start_relay(&self) -> Process {
        let relay = self.role("relay").spawn();
        relay.logged("relaying the outbox").await;
        relay
    }

    pub async fn begin(&self, statements: &str) -> Transaction {
        let mut transaction = Transaction(self.connect().await);
        transaction.run(&format!("BEGIN; {statements}")).await;
        transaction
    }

    pub async fn commit(&self, statements: &str) {
        self.begin(statements).await.commit().await;
    }

    /// Fails on a held lock, well before MySQL would end the session of a frozen holder.
    pub async fn commit_unhindered(&self, statements: &str) {
        self.commit(&format!("SET innodb_lock_wait_timeout = 1; {statements}")).await;
    }

    /// Puts one message into a sink's queue.
    pub async fn publish(&self, sink: &str, changes: &[Value]) {
        let message = json!({ "format": 1, "table": "items", "changes": changes });
        self.publish_body(sink, message.to_string().as_bytes()).await;
    }

    pub async fn publish_body(&self, sink: &str, body: &[u8]) {
        let (_connection, channel) = self.amqp().await;
        channel.confirm_select(Default::default()).await.unwrap();
        let options = BasicPublishOptions { mandatory: true, ..Default::default() };
        let sent = channel.basic_publish(
            "".into(),
            self.queue_name(sink).into(),
            options,
            body,
            Default::default(),
        );
        assert_eq!(sent.await.unwrap().await.unwrap(), Confirmation::Ack(None));
    }

    pub fn queue_name(&self, sink: &str) -> String {
        self.fill(&format!("{{name}}.{sink}"))
    }

    /// Its count of messages leaves out those that a consumer holds.
    pub async fn queue(&self, sink: &str) -> Queue {
        let (_connection, channel) = self.amqp().await;
        let look = QueueDeclareOptions { passive: true, ..Default::default() };
        channel.queue_declare(self.queue_name(sink).into(), look, Default::default()).await.unwrap()
    }

    /// Stops a sink's only consumer, and checks that it had acknowledged every change.
    pub async fn stop_drained(&self, sink: &str, mut consumer: Process) {
        assert!(consumer.terminate().await.success());
        until_eq("the consumer is gone", 0, async || self.queue(sink).await.consumer_count()).await;
        // A barrier, which has no body, may come at any time. What is read here goes back.
        let ((_connection, channel), queue) = (self.amqp().await, self.queue_name(sink));
        while let Some(left) =
            channel.basic_get(queue.as_str().into(), Default::default()).await.unwrap()
        {
            assert!(left.data.is_empty(), "a message with changes was not acknowledged");
        }
    }

    /// The key of each parked change; `None` for a whole message.
    pub async fn parked_keys(&self) -> Vec<Option<String>> {
        let rows = self.rows("SELECT row_key FROM rowrelay_parked ORDER BY id").await;
        rows.iter().map(|row| row.get_unchecked(0)).collect()
    }

    pub async fn item_rows(&self) -> BTreeMap<String, Value> {
        let rows = self.rows("SELECT id, label FROM items").await;
        let rows = rows.iter().map(|row| item(row.get_unchecked(0), row.get_unchecked(1)));
        rows.map(|row| (row["id"].to_string(), row)).collect()
    }

    /// Waits until the document has this label, or with `None` is absent.
    pub async fn item_shows(&self, id: u64, label: Option<&str>) {
        let wanted = label.map(|label| item(id, label));
        until_eq(&format!("document {id} is right"), wanted, async || self.document(id).await)
            .await;
    }

    pub async fn outbox_drains(&self) {
        until_eq("the outbox is empty", 0, async || self.outbox_rows().await).await;
    }

    /// Waits until the outbox is empty and the index equals the table, as far as they are committed.
    pub async fn items_agree(&self) {
        self.outbox_drains().await;
        let compare = async || same(&self.item_rows().await, &self.documents("{name}").await?);
        eventually("the index equals the table", compare).await;
    }

    /// Waits until no sink is owed a reconcile.
    pub async fn nothing_is_owed(&self) {
        let owed = "SELECT COUNT(*) FROM rowrelay_sinks WHERE requested > served";
        until_eq("no sink is owed a reconcile", 0, async || self.number(owed).await).await;
    }
}

fn list(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}
