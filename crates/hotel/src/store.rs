//! The SQL of `tb_hotel`. Text is always bound, never spliced in.

use rowrelay_mysql::Database;
use rowrelay_outbox::{Key, in_statements};
use sqlx::mysql::{MySqlArguments, MySqlRow};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Executor, MySql, MySqlConnection, Row, query};

use crate::{Hotel, id};

type Statement = Query<'static, MySql, MySqlArguments>;

macro_rules! select_hotels {
    ($rest:literal) => {
        query(concat!(
            "SELECT id, name, address, price, score, brand, city, star_name, business, latitude, \
             longitude, pic, is_ad FROM tb_hotel ",
            $rest
        ))
    };
}

pub(crate) async fn count(database: &Database) -> anyhow::Result<i64> {
    Ok(database.fetch_one(query("SELECT COUNT(*) FROM tb_hotel")).await?.try_get(0)?)
}

pub(crate) async fn count_up_to(database: &Database, most: i64) -> anyhow::Result<i64> {
    let count = query("SELECT COUNT(*) FROM (SELECT 1 FROM tb_hotel LIMIT ?) first_rows");
    Ok(database.fetch_one(count.bind(most)).await?.try_get(0)?)
}

pub(crate) async fn page(
    database: &Database,
    after: Option<i64>,
    offset: i64,
    size: i64,
) -> anyhow::Result<Vec<Hotel>> {
    let mut first = after.map_or(Some(i64::MIN), |id| id.checked_add(1));
    if offset > 0 {
        // MySQL passes over ids three times as fast as over whole rows.
        let skip = query("SELECT id FROM tb_hotel WHERE id >= ? ORDER BY id LIMIT 1 OFFSET ?");
        let found = database.fetch(skip.bind(first).bind(offset)).await?;
        first = found.first().map(|row| row.try_get(0)).transpose()?;
    }
    let Some(first) = first else { return Ok(Vec::new()) };
    let select = select_hotels!("WHERE id >= ? ORDER BY id LIMIT ?").bind(first).bind(size);
    database.fetch(select).await?.iter().map(decode).collect()
}

pub(crate) async fn find(database: &Database, id: i64) -> anyhow::Result<Option<Hotel>> {
    let rows = database.fetch(select_hotels!("WHERE id = ?").bind(id)).await?;
    rows.first().map(decode).transpose()
}

/// Those of `ids` that exist.
pub(crate) async fn find_all(database: &Database, ids: &[i64]) -> anyhow::Result<Vec<Hotel>> {
    let select = select_hotels!(
        "JOIN JSON_TABLE(?, '$[*]' COLUMNS (wanted BIGINT PATH '$')) ids ON id = ids.wanted"
    );
    database.fetch(select.bind(serde_json::to_string(ids)?)).await?.iter().map(decode).collect()
}

/// Locks those of `ids` that exist. Fails at once if another transaction holds or is inserting one.
pub(crate) async fn lock_at_once(conn: &mut MySqlConnection, ids: &[i64]) -> anyhow::Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let ids = Vec::from_iter(ids.iter().map(i64::to_string)).join(", ");
    // MySQL may prefer to scan a small table, and would then meet the locks of other hotels.
    let lock = format!(
        "SELECT 1 FROM tb_hotel FORCE INDEX (PRIMARY) WHERE id IN ({ids}) FOR UPDATE NOWAIT"
    );
    conn.execute(AssertSqlSafe(lock)).await?;
    Ok(())
}

/// Makes an id for each hotel whose own is 0, and returns all the ids in the order of the hotels.
pub(crate) async fn insert(
    conn: &mut MySqlConnection,
    hotels: &[Hotel],
) -> anyhow::Result<Vec<Key>> {
    let id_of = |hotel: &Hotel| if hotel.id == 0 { id::generate() } else { hotel.id };
    let mut rows = Vec::from_iter(hotels.iter().map(id_of).zip(hotels));
    let keys = Vec::from_iter(rows.iter().map(|(id, _)| Key::from(*id)));
    // Batches that lock their rows in one order do not each wait for the other.
    rows.sort_by_key(|(id, _)| *id);
    for rows in in_statements(&rows, |(_, hotel)| text_bytes(hotel)) {
        let mut insert = query(AssertSqlSafe(format!(
            "INSERT INTO tb_hotel (name, address, price, score, brand, city, star_name, business, \
             latitude, longitude, pic, is_ad, id) VALUES {}",
            vec!["(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"; rows.len()].join(", ")
        )));
        for (id, hotel) in rows {
            insert = with_values(insert, hotel).bind(*id);
        }
        insert.execute(&mut *conn).await?;
    }
    Ok(keys)
}

/// Writes every column, so the caller must have read `hotel` under the row's lock.
pub(crate) async fn update(conn: &mut MySqlConnection, hotel: &Hotel) -> anyhow::Result<()> {
    let sql = "UPDATE tb_hotel SET name = ?, address = ?, price = ?, score = ?, brand = ?, \
               city = ?, star_name = ?, business = ?, latitude = ?, longitude = ?, pic = ?, \
               is_ad = ? WHERE id = ?";
    with_values(query(sql), hotel).bind(hotel.id).execute(conn).await?;
    Ok(())
}

pub(crate) async fn delete(conn: &mut MySqlConnection, id: i64) -> anyhow::Result<()> {
    query("DELETE FROM tb_hotel WHERE id = ?").bind(id).execute(conn).await?;
    Ok(())
}

/// Binds every column but the id.
fn with_values(statement: Statement, hotel: &Hotel) -> Statement {
    statement
        .bind(&hotel.name)
        .bind(&hotel.address)
        .bind(hotel.price)
        .bind(hotel.score)
        .bind(&hotel.brand)
        .bind(&hotel.city)
        .bind(&hotel.star_name)
        .bind(&hotel.business)
        .bind(&hotel.latitude)
        .bind(&hotel.longitude)
        .bind(&hotel.pic)
        .bind(hotel.is_ad)
}

fn text_bytes(hotel: &Hotel) -> usize {
    let Hotel { name, address, brand, city, latitude, longitude, .. } = hotel;
    let optional = [&hotel.star_name, &hotel.business, &hotel.pic].into_iter().flatten();
    [name, address, brand, city, latitude, longitude]
        .into_iter()
        .chain(optional)
        .map(String::len)
        .sum()
}

fn decode(row: &MySqlRow) -> anyhow::Result<Hotel> {
    Ok(Hotel {
        id: row.try_get("id")?,
        name: row.try_get("name")?,
        address: row.try_get("address")?,
        price: row.try_get("price")?,
        score: row.try_get("score")?,
        brand: row.try_get("brand")?,
        city: row.try_get("city")?,
        star_name: row.try_get("star_name")?,
        business: row.try_get("business")?,
        latitude: row.try_get("latitude")?,
        longitude: row.try_get("longitude")?,
        pic: row.try_get("pic")?,
        is_ad: row.try_get::<Option<bool>, _>("is_ad")?.unwrap_or(false),
    })
}
