//! Hotels that share their words as real chains do: the same brands in several cities.

use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Client, world_that_waits};
use crate::support::process::Process;
use crate::support::world::World;

const CHINESE: [&str; 5] = ["希尔顿", "如家", "7天", "速8", "香格里拉"];
const ENGLISH: [&str; 3] = ["Quillhaven", "Larkspindle", "O'Dozy's"];
/// A city, a district, a street, a latitude and a longitude.
const PLACES: [(&str, &str, &str, f64, f64); 8] = [
    ("上海", "静安寺", "西藏中路", 31.22, 121.44),
    ("北京", "天安门/王府井", "长亭路", 39.91, 116.41),
    ("北京", "后海", "银杏路", 39.93, 116.38),
    ("深圳", "海岸城/后海", "望江街", 22.51, 113.93),
    ("西安", "钟楼", "如意巷", 34.26, 108.94),
    ("London", "Soho", "Alder Street", 51.51, -0.13),
    ("London", "Sloane Square", "Ferry Walk", 51.49, -0.16),
    ("New York", "Times Square", "Alder Avenue", 40.76, -73.99),
];

/// Two hotels of each brand at each place. Every ninth is an advert.
fn hotels() -> Vec<Value> {
    let mut hotels = Vec::new();
    for (city, business, street, latitude, longitude) in PLACES {
        let (brands, kinds) = match city.is_ascii() {
            true => (&ENGLISH[..], ["Inn", "Lodge"]),
            false => (&CHINESE[..], ["酒店", "花园酒店"]),
        };
        for (brand, kind) in brands.iter().flat_map(|brand| kinds.map(|kind| (brand, kind))) {
            let id = hotels.len() + 1;
            let (name, address) = match city.is_ascii() {
                true => (format!("{brand} {kind} {business}"), format!("{id} {street}")),
                false => (format!("{brand}{kind}({business}店)"), format!("{street}{}号", id % 11)),
            };
            hotels.push(json!({
                "id": id, "name": name, "address": address, "brand": brand, "city": city,
                "business": business, "price": 100 + id * 37 % 50 * 10, "score": 30 + id * 7 % 20,
                "starName": format!("{}★", 2 + id % 4), "isAD": id % 9 == 0,
                "latitude": format!("{:.4}", latitude + id as f64 / 5000.0), "longitude": longitude,
            }));
        }
    }
    hotels
}

/// A running world in which they can all be found.
pub async fn chains() -> (World, Process, Client) {
    let world = world_that_waits(60).await;
    let process = world.run();
    let api = Client::new(&world, &process).await;
    api.call(Method::POST, "/hotel/batch?wait=true", json!(hotels())).await.expect(201);
    (world, process, api)
}

/// SQL that is true of a hotel whose text holds each of these, which are separated by `+`.
pub fn holding(words: &str) -> String {
    let text = "CONCAT_WS(' ', name, brand, business, city, address)";
    let each = words.split('+').map(|word| format!("{text} LIKE '%{}%'", word.replace('\'', "''")));
    Vec::from_iter(each).join(" AND ")
}
