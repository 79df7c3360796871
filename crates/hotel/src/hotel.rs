use anyhow::anyhow;
use rowrelay_outbox::Row;
use serde::de::value::MapDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use sha2::{Digest, Sha256};

/// A row of `tb_hotel`. It is read under its column names and written under its JSON names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(rename_all = "camelCase")]
#[serde(rename_all(serialize = "camelCase"))]
pub struct Hotel {
    pub id: i64,
    pub name: String,
    pub address: String,
    pub price: i32,
    /// In tenths, 0 to 50.
    pub score: i32,
    pub brand: String,
    pub city: String,
    pub star_name: Option<String>,
    pub business: Option<String>,
    pub latitude: String,
    pub longitude: String,
    pub pic: Option<String>,
    #[serde(rename(serialize = "isAD"), deserialize_with = "tinyint")]
    #[schema(rename = "isAD")]
    pub is_ad: bool,
}

impl Hotel {
    /// A hash of the row, quoted as HTTP wants it.
    pub(crate) fn etag(&self) -> String {
        format!("\"{}\"", hex::encode(&Sha256::digest(serde_json::json!(self).to_string())[..16]))
    }

    pub(crate) fn from_row(row: &Row) -> anyhow::Result<Self> {
        // serde's own message would quote the value, and this one is logged.
        Self::deserialize(MapDeserializer::new(row.iter())).map_err(|_: serde_json::Error| {
            anyhow!("tb_hotel has unexpected columns or types: run `rowrelay migrate`")
        })
    }
}

fn tinyint<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(Option::<i64>::deserialize(deserializer)?.is_some_and(|number| number != 0))
}
