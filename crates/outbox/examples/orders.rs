//! Places, pays and removes orders in the table of `docs/your-table.md`.
//!
//! Run it with `DATABASE_URL` set: `cargo run -p rowrelay-outbox --example orders`.

use std::error::Error;

use rowrelay_outbox::{Key, Outbox};
use sqlx::{Connection, MySqlConnection};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let url = std::env::var("DATABASE_URL").map_err(|_| "set DATABASE_URL")?;
    let mut connection = MySqlConnection::connect(&url).await?;
    let outbox = Outbox::new("orders".parse()?);
    let id = 43;
    let key = Key::from(id);

    let mut transaction = connection.begin().await?;
    let insert = "INSERT INTO orders (id, customer, total) VALUES (?, 'Noor', 12.50)";
    sqlx::query(insert).bind(id).execute(&mut *transaction).await?;
    let stored = outbox.record_insert(&mut transaction, &key).await?;
    transaction.commit().await?;
    println!("placed, with the default status {}", stored["status"]);

    let mut transaction = connection.begin().await?;
    if let Some(locked) = outbox.lock(&mut transaction, &key).await? {
        let update = "UPDATE orders SET status = 'paid' WHERE id = ?";
        sqlx::query(update).bind(id).execute(&mut *transaction).await?;
        locked.record(&mut transaction).await?;
    }
    transaction.commit().await?;
    println!("paid");

    let mut transaction = connection.begin().await?;
    if let Some(locked) = outbox.lock(&mut transaction, &key).await? {
        sqlx::query("DELETE FROM orders WHERE id = ?").bind(id).execute(&mut *transaction).await?;
        locked.record(&mut transaction).await?;
    }
    transaction.commit().await?;
    println!("removed");

    let mut transaction = connection.begin().await?;
    let insert = "INSERT INTO orders (id, customer, total) VALUES (44, 'Noor', 8), (45, 'Eva', 21)";
    sqlx::query(insert).execute(&mut *transaction).await?;
    outbox.record_inserts(&mut transaction, &[Key::from(44), Key::from(45)]).await?;
    transaction.commit().await?;
    println!("placed two more");
    Ok(())
}
