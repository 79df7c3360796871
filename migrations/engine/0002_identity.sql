-- One row: which config and which database these tables belong to. A dump carries it along, so a
-- copy can tell that it is one.
CREATE TABLE IF NOT EXISTS rowrelay_identity (
  one           TINYINT NOT NULL PRIMARY KEY,
  name          VARCHAR(64) NOT NULL,
  database_name VARCHAR(64) NOT NULL,
  server        VARCHAR(64) NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- What each job of a source or sink is doing, and why it last failed. A process that still has the
-- error writes it again every few seconds.
CREATE TABLE IF NOT EXISTS rowrelay_activity (
  hop        VARCHAR(255) NOT NULL,
  job        VARCHAR(16) NOT NULL,
  doing      VARCHAR(64) NOT NULL,
  error      TEXT NULL,
  updated_at DATETIME(6) NOT NULL,
  PRIMARY KEY (hop, job)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- Each publisher numbers its messages to each sink, so that one which RabbitMQ drops is missed.
CREATE TABLE IF NOT EXISTS rowrelay_deliveries (
  sink       VARCHAR(255) NOT NULL,
  publisher  BIGINT UNSIGNED NOT NULL,
  -- The last number that RabbitMQ confirmed.
  sent       BIGINT UNSIGNED NOT NULL DEFAULT 0,
  -- Every number up to this one was applied, or is known to be lost.
  settled    BIGINT UNSIGNED NOT NULL DEFAULT 0,
  -- Runs of later numbers that were applied, as in ' 5-9 11-11'.
  applied    MEDIUMTEXT NOT NULL,
  updated_at DATETIME NOT NULL DEFAULT (UTC_TIMESTAMP()),
  PRIMARY KEY (sink, publisher)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- Small things that must be remembered in order to notice a change, such as that a table once had
-- an excluded column.
CREATE TABLE IF NOT EXISTS rowrelay_memos (
  kind     VARCHAR(16) NOT NULL,
  subject  VARCHAR(255) NOT NULL,
  name     VARCHAR(255) NOT NULL,
  value    BIGINT UNSIGNED NOT NULL,
  noted_at DATETIME NOT NULL,
  PRIMARY KEY (kind, subject, name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
