//! Invented hotels in real cities, for the demo and the benchmarks.

mod words;

use fastrand::Rng;
use rowrelay_mysql::{Database, errno, error_number};
use rowrelay_outbox::Outbox;

use self::words::{CHINESE, ENGLISH};
use crate::{Hotel, TABLE, store};

const SAMPLES: u64 = 300;

/// The same id always gives the same hotel.
pub fn sample(id: u64) -> Hotel {
    let mut rng = Rng::with_seed(id);
    let in_chinese = rng.u8(..5) < 3;
    let words = if in_chinese { &CHINESE } else { &ENGLISH };
    let &(brand, stars) = pick(&mut rng, words.brands);
    let city = pick(&mut rng, words.cities);
    let &(district, latitude, longitude) = pick(&mut rng, &city.districts);
    let (kind, street) = (pick(&mut rng, words.kinds), pick(&mut rng, words.streets));
    let (city, number) = (city.name, rng.u16(1..600));

    // A business area may have several parts; a hotel is named after the first.
    let area = district.split(['/', '、']).next().unwrap_or(district);
    let (name, address) = if in_chinese {
        (format!("{brand}{kind}({city}{area}店)"), format!("{street}{number}号"))
    } else {
        (format!("{brand} {kind} {city} {area}"), format!("{number} {street}"))
    };
    let base_price = 45 * stars * stars;
    Hotel {
        id: id.cast_signed(),
        name,
        address,
        price: rng.i32(base_price * 2 / 3..base_price * 2),
        score: rng.i32(30 + 2 * stars..=50),
        brand: brand.to_owned(),
        city: city.to_owned(),
        star_name: words.stars.iter().find(|(n, _)| *n == stars).map(|(_, name)| name.to_string()),
        business: Some(district.to_owned()),
        latitude: near(&mut rng, latitude),
        longitude: near(&mut rng, longitude),
        pic: None,
        is_ad: rng.u8(..25) == 0,
    }
}

/// Fills an empty table, outbox rows included, and returns how many hotels it added.
pub async fn load_samples(database: &Database) -> anyhow::Result<u64> {
    if !store::page(database, None, 0, 1).await?.is_empty() {
        return Ok(0);
    }
    let outbox = Outbox::new(TABLE.parse()?);
    let mut transaction = database.begin().await?;
    let hotels = Vec::from_iter((1..=SAMPLES).map(sample));
    let keys = match store::insert(&mut transaction, &hotels).await {
        // Another process has just loaded them.
        Err(error) if error_number(&error) == Some(errno::DUPLICATE_KEY) => return Ok(0),
        keys => keys?,
    };
    outbox.record_inserts(&mut transaction, &keys).await?;
    transaction.commit().await?;
    Ok(SAMPLES)
}

fn pick<'a, T>(rng: &mut Rng, choices: &'a [T]) -> &'a T {
    &choices[rng.usize(..choices.len())]
}

/// Within some 700 metres.
fn near(rng: &mut Rng, degrees: f64) -> String {
    format!("{:.6}", degrees + (rng.f64() - 0.5) * 0.012)
}
