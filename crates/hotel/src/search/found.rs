//! From the index's hits to the hotels that a search answers with.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rowrelay_change::Key;
use rowrelay_mysql::Database;
use rowrelay_runtime::{explain, within};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::App;
use crate::{Hotel, number, store};

/// Existing search pages run `JSON.parse` on each half of a location, and show no hotel if one fails.
const NOWHERE: &str = "null, null";
/// A search is worth more without a few of its hotels than late.
const MYSQL_LIMIT: Duration = Duration::from_secs(1);
const HEALING_LIMIT: Duration = Duration::from_secs(10);

/// A hotel as the index has it.
#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Found {
    id: i64,
    name: String,
    address: String,
    price: i64,
    score: i64,
    brand: String,
    city: String,
    star_name: Option<String>,
    business: Option<String>,
    pic: Option<String>,
    #[serde(rename = "isAD")]
    is_ad: bool,
    /// `lat, lon` in plain numbers, or `null, null` for a hotel with no place.
    #[schema(value_type = String, required = true)]
    location: Option<String>,
    /// In km, if the request had a `location` and the hotel has a place.
    #[serde(skip_serializing_if = "Option::is_none")]
    distance: Option<f64>,
    /// The name as escaped HTML, with the matches in `<em>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    highlight: Option<String>,
}

/// The hotels of these hits, in their order.
///
/// Another program may have written a document of its own shape. Until that is healed, its hotel is
/// read from MySQL, and is left out if MySQL has no such hotel or does not answer.
pub(super) async fn hotels(app: &Arc<App>, hits: &[Value], by_distance: bool) -> Vec<Found> {
    let documents: Vec<_> =
        hits.iter().map(|hit| (hit, Found::deserialize(&hit["_source"]).ok())).collect();
    let foreign = documents.iter().filter(|(_, found)| found.is_none());
    let foreign: Vec<_> = foreign.filter_map(|(hit, _)| hit["_id"].as_str()).collect();
    let mut rows = HashMap::new();
    if !foreign.is_empty() {
        tokio::spawn(heal(app.clone(), foreign.iter().copied().map(Key::new).collect()));
        rows = read_rows(&app.backends.database, &foreign).await;
    }
    let complete = |(hit, found): (&Value, Option<Found>)| {
        let found = found.or_else(|| rows.remove(hit["_id"].as_str()?))?;
        Some(found.with_details(hit, by_distance))
    };
    documents.into_iter().filter_map(complete).collect()
}

/// Whatever this misses is met again by the next search, or by the next sweep.
async fn heal(app: Arc<App>, keys: Vec<Key>) {
    let Ok(_only_one) = app.healing.try_acquire() else { return };
    for store in &app.backends.stores {
        if let Err(error) = within(HEALING_LIMIT, "a store", store.heal(keys.clone())).await {
            tracing::warn!(error = explain(&error), "foreign hotel documents were not healed");
        }
    }
}

/// The hotels of these documents, by `_id`.
async fn read_rows(database: &Database, ids: &[&str]) -> HashMap<String, Found> {
    let ids: Vec<i64> = ids.iter().filter_map(|id| id.parse().ok()).collect();
    let rows = within(MYSQL_LIMIT, "MySQL", store::find_all(database, &ids)).await;
    let rows = rows.unwrap_or_else(|error| {
        let error = explain(&error);
        tracing::warn!(error, "a search left out hotels whose documents have another shape");
        Vec::new()
    });
    rows.into_iter().map(|hotel| (hotel.id.to_string(), hotel.into())).collect()
}

impl Found {
    fn with_details(self, hit: &Value, by_distance: bool) -> Found {
        let place = self.location.as_deref().and_then(plain_place);
        Found {
            // The server wraps degrees that are out of range, and measures to that false place.
            distance: hit["sort"][0].as_f64().filter(|_| by_distance && place.is_some()),
            highlight: hit["highlight"]["name"][0].as_str().map(String::from),
            location: Some(place.unwrap_or_else(|| NOWHERE.to_owned())),
            ..self
        }
    }
}

impl From<Hotel> for Found {
    fn from(hotel: Hotel) -> Found {
        Found {
            id: hotel.id,
            name: hotel.name,
            address: hotel.address,
            price: hotel.price.into(),
            score: hotel.score.into(),
            brand: hotel.brand,
            city: hotel.city,
            star_name: hotel.star_name,
            business: hotel.business,
            pic: hotel.pic,
            is_ad: hotel.is_ad,
            location: Some(format!("{}, {}", hotel.latitude, hotel.longitude)),
            distance: None,
            highlight: None,
        }
    }
}

/// An adopted table's coordinates are free text. `None` unless both are degrees within range.
pub(super) fn plain_place(stored: &str) -> Option<String> {
    let plain = |stored: &str, limit: f64| {
        let text = number::decimal(stored).unwrap_or_else(|| stored.trim().to_owned());
        let degrees = text.parse::<f64>().ok().filter(|degrees| degrees.abs() <= limit)?;
        // A spelling that is already a JSON number is kept, with its trailing zeros.
        Some(if serde_json::from_str::<f64>(&text).is_ok() { text } else { degrees.to_string() })
    };
    let (latitude, longitude) = stored.split_once(',')?;
    Some(format!("{}, {}", plain(latitude, 90.0)?, plain(longitude, 180.0)?))
}
