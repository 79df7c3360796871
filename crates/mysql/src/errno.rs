//! The server's error numbers, to compare with [`error_number`](crate::error_number).

pub const OUT_OF_SORT_MEMORY: u16 = 1038;
pub const DATABASE_DENIED: u16 = 1044;
pub const NO_SUCH_DATABASE: u16 = 1049;
pub const SHUTTING_DOWN: u16 = 1053;
pub const NO_SUCH_COLUMN: u16 = 1054;
pub const DUPLICATE_KEY: u16 = 1062;
pub const SYNTAX: u16 = 1064;
pub const TABLE_DENIED: u16 = 1142;
pub const COLUMN_DENIED: u16 = 1143;
pub const NO_SUCH_TABLE: u16 = 1146;
pub const NO_SUCH_INDEX: u16 = 1176;
pub const LOCK_WAIT_TIMEOUT: u16 = 1205;
pub const DEADLOCK: u16 = 1213;
pub const NEEDS_PRIVILEGE: u16 = 1227;
pub const CANNOT_READ_BINLOG: u16 = 1236;
pub const OUT_OF_RANGE: u16 = 1264;
pub const INCORRECT_STRING: u16 = 1366;
pub const TOO_LONG: u16 = 1406;
pub const WRONG_VALUE: u16 = 1525;
pub const TABLE_REBUILT: u16 = 1412;
pub const MARIADB_SESSION_KILLED: u16 = 1927;
pub const MYSQL_LOCKED: u16 = 3572;
pub const REGULAR_EXPRESSION: std::ops::RangeInclusive<u16> = 3685..=3700;
pub const CANNOT_CONVERT: u16 = 3854;
pub const IMPOSSIBLE_CONVERSION: u16 = 3988;
pub const MYSQL_IDLE_TOO_LONG: u16 = 4031;
