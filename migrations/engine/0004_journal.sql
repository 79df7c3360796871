-- With `transport = "direct"`, the latest records of what each hop did, for `trace`, `status` and the
-- console. Each journal is trimmed to a few megabytes. With RabbitMQ the table stays empty.
CREATE TABLE IF NOT EXISTS rowrelay_journal (
  journal    VARCHAR(16) NOT NULL,
  id         BIGINT UNSIGNED NOT NULL AUTO_INCREMENT,
  format     TINYINT UNSIGNED NOT NULL,
  -- The room that the row takes, so that trimming need not read the bodies.
  bytes      INT UNSIGNED NOT NULL,
  written_at DATETIME NOT NULL,
  -- In format 1, a zstd frame that holds a line of JSON for each record.
  body       MEDIUMBLOB NOT NULL,
  PRIMARY KEY (journal, id),
  KEY (id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
