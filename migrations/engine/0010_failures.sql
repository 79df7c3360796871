-- The kind of each job's last error, so that `status` need not go by its words.
-- MySQL has no ADD COLUMN IF NOT EXISTS.

SET @add_columns = IF(
    EXISTS (
        SELECT 1 FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name = 'rowrelay_activity' AND column_name = 'timed_out'
    ),
    'DO 0',
    'ALTER TABLE rowrelay_activity ADD timed_out BOOL NOT NULL DEFAULT 0, ADD of_store_server BOOL NOT NULL DEFAULT 0'
);
PREPARE add_columns FROM @add_columns;
EXECUTE add_columns;
DEALLOCATE PREPARE add_columns;
