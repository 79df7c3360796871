//! What every source makes and every sink takes. Nothing here does I/O.

mod capture;
mod change;
mod ddl;
mod former;
mod json;
mod message;
mod names;
mod payload;
mod raw_row;
mod row;
mod sink_name;
mod traceparent;

pub use capture::Capture;
pub use change::{Change, Op, Version};
pub use ddl::LoggedDdl;
pub use former::Former;
pub use json::Json;
pub use message::{Message, MessageError};
pub use names::{InvalidTableName, Key, TableName};
pub use payload::Payload;
pub use raw_row::{AnyRow, Member, RawRow, RowWriter};
pub use row::Row;
pub use sink_name::{SinkKind, SinkName};
pub use traceparent::Traceparent;
