-- What `status` needs to tell how many changes wait for each sink, and for how long.
-- MySQL has no ADD COLUMN IF NOT EXISTS.

-- `changes` and `held_seconds` are the work that a job has been slow to finish.
SET @add_columns = IF(
    EXISTS (
        SELECT 1 FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = 'rowrelay_activity' AND column_name = 'changes'
    ),
    'DO 0',
    'ALTER TABLE rowrelay_activity ADD changes BIGINT UNSIGNED NOT NULL DEFAULT 0, ADD held_seconds DOUBLE NULL'
);
PREPARE add_columns FROM @add_columns;
EXECUTE add_columns;

-- `reached` is the highest number that was applied. No change that waits was sent before
-- `oldest_at`, which is in Unix milliseconds.
SET @add_columns = IF(
    EXISTS (
        SELECT 1 FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = 'rowrelay_deliveries' AND column_name = 'reached'
    ),
    'DO 0',
    'ALTER TABLE rowrelay_deliveries ADD reached BIGINT UNSIGNED NOT NULL DEFAULT 0, ADD oldest_at BIGINT UNSIGNED NOT NULL DEFAULT 0'
);
PREPARE add_columns FROM @add_columns;
EXECUTE add_columns;
DEALLOCATE PREPARE add_columns;
