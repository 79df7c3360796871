//! The SQL in which MySQL and MariaDB differ.
//!
//! Each text suits both, so nothing has to remember which server it talks to: only MySQL runs what
//! is in `/*!80000 … */`, and only MariaDB what is in `/*M! … */`.

use crate::{errno, error_number};

/// To follow a `SET SESSION`. Either server may have been given a time limit for statements.
///
/// MySQL would cache the outbox counter for a day; scan and lock a whole table for want of memory
/// for a list of keys; and hide a primary key that it generated. MariaDB would turn a long list of
/// keys into a join, which may lock other rows; answer from its query cache, or from a table's
/// history; and let its own limits on idle transactions replace `wait_timeout`.
pub const SETTINGS: &str = "
    /*!80003 , max_execution_time = 0, information_schema_stats_expiry = 0,
        range_optimizer_max_mem_size = 67108864 */
    /*!80030 , show_gipk_in_create_table_and_information_schema = ON */
    /*M!101100 , max_statement_time = 0, in_predicate_conversion_threshold = 0,
        query_cache_type = OFF, system_versioning_asof = DEFAULT, idle_transaction_timeout = 0,
        idle_write_transaction_timeout = 0, idle_readonly_transaction_timeout = 0 */";

/// Text that tells a server from its replicas.
pub const SERVER: &str = "/*!80000 @@server_uuid */ /*M! CAST(@@server_id AS CHAR) */";

/// Share-locks `rows`, a `FROM` and `WHERE` with times in UTC, or fails at once as [`is_busy`].
///
/// Not by `COUNT(*)`: over a whole table it takes a short cut that stops at a locked row with no error.
pub fn lock_at_once(rows: &str) -> String {
    // MariaDB's own NOWAIT would also call every row busy while DDL waits for the table.
    format!(
        "/*M! SET STATEMENT innodb_lock_wait_timeout = 0, time_zone = '+00:00' FOR */
         SELECT /*+ SET_VAR(time_zone = '+00:00') */ SUM(1) {rows}
         /*!80000 FOR SHARE NOWAIT */ /*M! LOCK IN SHARE MODE */"
    )
}

/// The same, but queues for up to a second.
pub fn lock_within_a_second(rows: &str) -> String {
    format!(
        "/*M! SET STATEMENT max_statement_time = 1, time_zone = '+00:00' FOR */
         SELECT /*+ MAX_EXECUTION_TIME(1000) SET_VAR(time_zone = '+00:00') */ SUM(1) {rows}
         LOCK IN SHARE MODE"
    )
}

pub fn is_busy(error: &anyhow::Error) -> bool {
    matches!(
        error_number(error),
        Some(
            errno::DEADLOCK
                | errno::MYSQL_LOCKED
                | errno::MYSQL_TOOK_TOO_LONG
                | errno::LOCK_WAIT_TIMEOUT
                | errno::MARIADB_TOOK_TOO_LONG
        )
    )
}
