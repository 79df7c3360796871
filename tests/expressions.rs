//! Expressions, against MySQL's own answers.

mod arithmetic;
mod faults;

use serde_json::json;

use crate::documents::{hits, indexed};
use crate::support::world::World;

#[tokio::test]
async fn a_decimal_is_a_number_in_fields() {
    let world = World::new().await;
    let table = "CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(8,2), ship DECIMAL(4,1));
        INSERT INTO t VALUES (1, 19.90, 5.5), (2, 0, NULL)";
    let fields = "search.fields = { triple = 'price * 3', total = 'price + ship', dear = 'price > 100', \
        plain = '(price * 3) | float', postage = 'ship or 0', free = 'not price' }";
    let _rowrelay = indexed(&world, table, fields).await;
    assert_eq!(
        json!(world.documents("{name}-row").await.unwrap()),
        json!({
            "1": { "triple": "59.70", "total": "25.40", "dear": false, "plain": 59.7, "postage": "5.5", "free": false },
            "2": { "triple": "0.00", "total": null, "dear": false, "plain": 0.0, "postage": "0.0", "free": true },
        })
    );
}

#[tokio::test]
async fn null_gives_a_null_field_and_a_searchable_row() {
    let world = World::new().await;
    let table = "CREATE TABLE t (id INT PRIMARY KEY, first TEXT, last TEXT, tags TEXT, lat DECIMAL(8,5), lon DECIMAL(8,5));
        INSERT INTO t VALUES (1, 'Al', NULL, NULL, NULL, NULL), (2, 'Bo', 'Li', 'a,b', 31.2, 121.4)";
    let fields = r#"search.mapping.properties.place.type = "geo_point"
        search.fields.first = "first"
        search.fields.whole = "first ~ ' ' ~ last"
        search.fields.loud = "last | upper"
        search.fields.tags = "tags | split(',')"
        search.fields.place = "lat ~ ', ' ~ lon"
        search.fields.joined = "[first, last] | join(' ')"
        search.fields.shown = "last | default('-')"
        search.fields.later = "first > (last or none)""#;
    let _rowrelay = indexed(&world, table, fields).await;
    assert_eq!(
        json!(world.documents("{name}-row").await.unwrap()),
        json!({
            "1": { "first": "Al", "whole": null, "loud": null, "tags": null, "place": null,
                   "joined": "Al", "shown": "-", "later": false },
            "2": { "first": "Bo", "whole": "Bo Li", "loud": "LI", "tags": ["a", "b"], "place": "31.20000, 121.40000",
                   "joined": "Bo Li", "shown": "Li", "later": false },
        })
    );
    assert_eq!(hits(&world, json!({ "match": { "first": "al" } })).await, [1]);
    let nearby = json!({ "geo_distance": { "distance": "1km", "place": "31.2, 121.4" } });
    assert_eq!(hits(&world, nearby).await, [2]);
}

#[tokio::test]
async fn dates_are_compared_as_moments() {
    let world = World::new().await;
    let table = "CREATE TABLE t (id INT PRIMARY KEY, made DATETIME(3), seen TIMESTAMP NULL);
        SET time_zone = '+08:00'; INSERT INTO t VALUES (1, '2026-01-31 08:30', '2026-01-31 08:30')";
    let fields = r#"search.fields.late = "made > '2026-01-31 09:00:00'"
        search.fields.punctual = "made == '2026-01-31T08:30:00'"
        search.fields.abroad = "seen == '2026-01-31 08:30:00+08:00'""#;
    let _rowrelay = indexed(&world, table, fields).await;
    let document = &world.documents("{name}-row").await.unwrap()["1"];
    assert_eq!(*document, json!({ "late": false, "punctual": true, "abroad": true }));
}
