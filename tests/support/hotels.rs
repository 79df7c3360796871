//! A world that runs the hotel example.

use std::collections::BTreeMap;

use serde_json::Value;
use sqlx::Row;

use super::search::same;
use super::servers::is_on;
use super::wait::eventually;
use super::world::World;

/// SQL for the document that the hotel contract calls for.
pub const HOTEL_DOCUMENT: &str = "CAST(JSON_OBJECT('id', id, 'name', name, 'address', address,
    'price', price, 'score', score, 'brand', brand, 'city', city, 'starName', star_name,
    'business', business, 'pic', pic, 'isAD', is_ad != 0,
    'location', CONCAT(latitude, ', ', longitude)) AS CHAR)";

impl World {
    /// Configures the shipped example under this world's name and on a free port. Does not migrate.
    pub async fn configure_hotels(&self) {
        let example = self.rowrelay(&["init", "--example", "hotel"]).finish().await.expect_code(0);
        self.configure_hotels_from(&example);
    }

    /// The same, for the example of any build.
    pub fn configure_hotels_from(&self, example: &str) {
        let mut config: toml::Table = example.parse().unwrap();
        if is_on("elasticsearch-8.19") {
            config["table"][0]["search"]["settings"]["analysis"] = bare_analysis(&config);
        }
        config["name"] = self.name.as_str().into();
        config["hotel_api"]["listen"] = vec!["127.0.0.1:0"].into();
        config["console"]["listen"] = "127.0.0.1:0".into();
        config["table"][0]["search"]["index"] = self.name.as_str().into();
        config["table"][0]["cache"]["prefix"] = format!("{}-row", self.name).into();
        self.write_config(&config.to_string());
    }

    /// Configured and migrated.
    pub async fn with_hotels(self) -> World {
        self.configure_hotels().await;
        self.migrate().await;
        self
    }

    /// The documents that the hotel contract calls for, as MySQL itself builds them.
    pub async fn hotel_rows(&self) -> BTreeMap<String, Value> {
        let rows =
            self.rows(&format!("SELECT CAST(id AS CHAR), {HOTEL_DOCUMENT} FROM tb_hotel")).await;
        rows.iter()
            .map(|row| (row.get_unchecked(0), serde_json::from_str(row.get_unchecked(1)).unwrap()))
            .collect()
    }

    /// Waits until the outbox is empty and the index equals the table.
    pub async fn hotels_agree(&self) {
        eventually("the index equals the table", async || {
            let waiting = self.outbox_rows().await;
            if waiting > 0 {
                return Err(format!("{waiting} rows are in the outbox"));
            }
            let (rows, mut documents) = (self.hotel_rows().await, self.documents("{name}").await?);
            // The example may index more than the contract names, to search by.
            for (id, document) in &mut documents {
                document
                    .as_object_mut()
                    .unwrap()
                    .retain(|field, _| rows.get(id).is_none_or(|row| row.get(field).is_some()));
            }
            same(&rows, &documents)
        })
        .await;
    }
}

/// The example's analyzers by name only, for a server without the module analysis-common.
fn bare_analysis(config: &toml::Table) -> toml::Value {
    let analyzers = &config["table"][0]["search"]["settings"]["analysis"]["analyzer"];
    let bare = toml::Value::from(toml::toml! { tokenizer = "standard" filter = ["lowercase"] });
    let names = analyzers.as_table().unwrap().keys();
    let analyzers: toml::Table = names.map(|name| (name.clone(), bare.clone())).collect();
    toml::Table::from_iter([("analyzer".to_owned(), analyzers.into())]).into()
}
