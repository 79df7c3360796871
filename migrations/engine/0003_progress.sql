-- How far each reconcile, sweep and verify has come, so that it resumes after a kill.
CREATE TABLE IF NOT EXISTS rowrelay_progress (
    sink       VARCHAR(255) NOT NULL,
    mode       VARCHAR(16) NOT NULL,
    -- The sink's `serving` at the time. Progress that was saved under another does not count.
    serving    BIGINT UNSIGNED NOT NULL,
    rows_done  BIGINT UNSIGNED NOT NULL,
    -- JSON, with its own format number.
    progress   MEDIUMTEXT NOT NULL,
    updated_at DATETIME NOT NULL DEFAULT (UTC_TIMESTAMP()),
    PRIMARY KEY (sink, mode)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- It takes the place of the column `position`, which was set once the store had been scanned.
INSERT IGNORE INTO rowrelay_progress (sink, mode, serving, rows_done, progress)
SELECT sink, 'owed', serving, rows_done, JSON_OBJECT('format', 1, 'rows', rows_done, 'after', position)
FROM rowrelay_sinks WHERE position IS NOT NULL AND serving > served;
