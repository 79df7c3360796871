//! Makes a create safe to retry: its key is stored in the same transaction as its hotels.

use std::time::Duration;

use axum::http::StatusCode;
use rowrelay_mysql::{Database, errno, error_number};
use rowrelay_outbox::Row;
use rowrelay_web::Problem;
use serde::Serialize;
use sha2::{Digest, Sha256};
use sqlx::{MySqlConnection, Row as _, query};

use crate::failure::Failure;
use crate::line::Subject;

const EXPIRED_AT_ONCE: u64 = 500;

pub(crate) struct Idempotency {
    key_digest: Vec<u8>,
    body_digest: Vec<u8>,
}

impl Idempotency {
    pub(crate) fn new(key: &[u8], body: &impl Serialize) -> Idempotency {
        Idempotency {
            key_digest: Sha256::digest(key).to_vec(),
            body_digest: Sha256::digest(serde_json::to_vec(body).unwrap_or_default()).to_vec(),
        }
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject::IdempotencyKey(self.key_digest.clone())
    }

    /// Returns whether the key has been used. Fails at once if a request in flight holds it.
    pub(crate) async fn lock_at_once(&self, conn: &mut MySqlConnection) -> anyhow::Result<bool> {
        let lock =
            query("SELECT 1 FROM rowrelay_hotel_requests WHERE key_digest = ? FOR UPDATE NOWAIT");
        Ok(lock.bind(&self.key_digest).fetch_optional(conn).await?.is_some())
    }

    /// The hotels of an earlier request with this key, if there was one. A request that is still
    /// in flight holds the key's lock, so this waits for its outcome.
    pub(crate) async fn claim(
        &self,
        conn: &mut MySqlConnection,
    ) -> Result<Option<Vec<Row>>, Failure> {
        let insert =
            query("INSERT INTO rowrelay_hotel_requests (key_digest, body_digest) VALUES (?, ?)");
        match insert
            .bind(&self.key_digest)
            .bind(&self.body_digest)
            .execute(&mut *conn)
            .await
            .map_err(anyhow::Error::from)
        {
            Err(error) if error_number(&error) == Some(errno::DUPLICATE_KEY) => {}
            inserted => return Ok(inserted.map(|_| None)?),
        }
        let earlier = self.earlier(conn).await?.ok_or_else(|| {
            Problem::in_field(
                StatusCode::UNPROCESSABLE_ENTITY,
                "Idempotency-Key",
                "was already used with another body",
            )
        })?;
        Ok(Some(earlier))
    }

    pub(crate) async fn remember(
        &self,
        conn: &mut MySqlConnection,
        hotels: &[Row],
    ) -> anyhow::Result<()> {
        let update = query("UPDATE rowrelay_hotel_requests SET hotels = ? WHERE key_digest = ?");
        update.bind(serde_json::to_string(hotels)?).bind(&self.key_digest).execute(conn).await?;
        Ok(())
    }

    async fn earlier(&self, conn: &mut MySqlConnection) -> anyhow::Result<Option<Vec<Row>>> {
        let select = query(
            "SELECT hotels FROM rowrelay_hotel_requests WHERE key_digest = ? AND body_digest = ?",
        );
        let row =
            select.bind(&self.key_digest).bind(&self.body_digest).fetch_optional(conn).await?;
        row.map(|row| Ok(serde_json::from_str(row.try_get_unchecked(0)?)?)).transpose()
    }
}

/// Removes keys after a day, a few at a time. A failure only leaves them for the next round.
pub(crate) async fn expire(database: &Database) {
    let delete = "DELETE FROM rowrelay_hotel_requests WHERE created_at < UTC_TIMESTAMP() - INTERVAL 1 DAY ORDER BY created_at LIMIT ?";
    loop {
        let deleted = database.execute(query(delete).bind(EXPIRED_AT_ONCE)).await;
        if !deleted.is_ok_and(|deleted| deleted.rows_affected() == EXPIRED_AT_ONCE) {
            tokio::time::sleep(Duration::from_secs(600)).await;
        }
    }
}
