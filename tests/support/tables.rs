//! Further tables with the columns of `items`, each followed into a cache.

use super::items::Outbox::Payload;
use super::meter::Meter;
use super::wait::until_eq;
use super::world::World;

/// Turns statements for `items` into the same for `table`.
pub fn on(table: &str, statements: &str) -> String {
    statements.replace("items", table)
}

/// SQL for a table of the numbers from 1 to `count`, in the column `n`.
pub fn numbers(count: u64) -> String {
    let digit = (0..10).map(|digit| format!("SELECT {digit} AS d")).collect::<Vec<_>>();
    let digit = format!("({})", digit.join(" UNION ALL "));
    let places = 0..count.ilog10() + 1;
    let sum = places.clone().map(|place| format!("p{place}.d * {}", 10_u64.pow(place)));
    let from = places.map(|place| format!("{digit} AS p{place}"));
    let (sum, from) = (Vec::from_iter(sum).join(" + "), Vec::from_iter(from).join(", "));
    format!("(SELECT {sum} AS n FROM {from} WHERE {sum} BETWEEN 1 AND {count}) AS numbers")
}

impl World {
    /// Creates the table, with row 1 labelled `loaded`.
    pub async fn create_table(&self, table: &str) {
        self.sql(&format!(
            "CREATE TABLE {table} (id BIGINT PRIMARY KEY, label TEXT NOT NULL);
             INSERT INTO {table} VALUES (1, 'loaded')"
        ))
        .await;
    }

    /// Creates the tables, adds them to the config or starts one, and migrates.
    pub async fn add_cached_tables(&self, tables: &[impl AsRef<str>]) {
        let config = std::fs::read_to_string(self.config_path());
        let mut config = config.unwrap_or("name = '{name}'".to_owned());
        for table in tables.iter().map(AsRef::as_ref) {
            self.create_table(table).await;
            config += &format!(
                "\n[[table]]\nname = '{table}'
                 cache = {{ prefix = '{{name}}-{table}', count_by = ['label'] }}\n"
            );
        }
        self.write_config(&config);
        self.migrate().await;
    }

    /// Waits until the table's cache has this label for the row.
    pub async fn cache_shows(&self, table: &str, id: u64, label: &str) {
        let key = format!("{{name}}-{table}:{id}");
        let cached = async || self.hash(&key).await.remove("label");
        until_eq(&format!("{table} {id} is cached"), Some(label.to_owned()), cached).await;
    }

    /// Waits until the table's cache has published this total.
    pub async fn cache_counts(&self, table: &str, rows: u64) {
        let key = format!("{{name}}:{{name}}-{table}:count");
        let total = async || self.redis_call::<Option<u64>>(&["GET", &key]).await;
        until_eq(&format!("{table} is counted"), Some(rows), total).await;
    }

    /// Changes row 1 so many times, and waits for each change to be cached before making the next.
    pub async fn changes_flow(&self, table: &str, writer: &mut Meter, changes: u32) {
        for _ in 0..changes {
            let label = format!("change {}", fastrand::u64(..));
            writer.commit(&on(table, &Payload.put(1, &label))).await;
            self.cache_shows(table, 1, &label).await;
        }
    }
}
