//! The requests and replies of Canal's protocol.
//!
//! A field that old clients give a default other than zero is optional here, so that it is always written.

use std::time::Duration;

use prost::{Enumeration, Message};

/// What every frame holds.
#[derive(Message)]
pub struct Packet {
    #[prost(int32, optional, tag = "2")]
    pub version: Option<i32>,
    #[prost(enumeration = "Kind", tag = "3")]
    pub kind: i32,
    #[prost(bytes, tag = "5")]
    pub body: Vec<u8>,
}

/// What a packet's body is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum Kind {
    Unknown = 0,
    Handshake = 1,
    SignIn = 2,
    Reply = 3,
    Subscribe = 4,
    Unsubscribe = 5,
    Get = 6,
    Batch = 7,
    Ack = 8,
    Rollback = 12,
}

/// What the server sends first.
#[derive(Message)]
pub struct Handshake {
    #[prost(bytes, tag = "2")]
    pub seed: Vec<u8>,
    /// This field is Rowrelay's own, and clients pass over it. It is a digest that tells installations apart.
    #[prost(bytes, tag = "100")]
    pub fingerprint: Vec<u8>,
}

/// What the client sends first. It may subscribe at once.
#[derive(Message)]
pub struct SignIn {
    #[prost(string, tag = "1")]
    pub user: String,
    #[prost(bytes, tag = "2")]
    pub password: Vec<u8>,
    #[prost(string, tag = "5")]
    pub destination: String,
    #[prost(string, tag = "6")]
    pub client_id: String,
    #[prost(string, tag = "7")]
    pub filter: String,
}

/// Success, if its code is zero.
#[derive(Message)]
pub struct Reply {
    #[prost(int32, optional, tag = "1")]
    pub code: Option<i32>,
    #[prost(string, tag = "2")]
    pub message: String,
}

/// The fields that every later request starts with.
#[derive(Message)]
pub struct Addressed {
    #[prost(string, tag = "1")]
    pub destination: String,
    #[prost(string, tag = "2")]
    pub client_id: String,
}

/// The rest of a subscription.
#[derive(Message)]
pub struct Subscribe {
    #[prost(string, tag = "7")]
    pub filter: String,
}

/// The rest of a request for a batch.
#[derive(Message)]
pub struct Get {
    /// It is in KiB of binlog.
    #[prost(int32, tag = "3")]
    pub size: i32,
    #[prost(int64, optional, tag = "4")]
    pub timeout: Option<i64>,
    #[prost(int32, optional, tag = "5")]
    pub unit: Option<i32>,
}

/// The rest of an acknowledgement.
#[derive(Message)]
pub struct Ack {
    #[prost(int64, tag = "3")]
    pub batch_id: i64,
}

impl Get {
    /// How many bytes of binlog make a full batch.
    pub fn budget(&self) -> usize {
        usize::try_from(self.size)
            .ok()
            .filter(|&size| size > 0)
            .unwrap_or(1000)
            .saturating_mul(1024)
    }

    /// How long the client would wait for a full batch, if at all.
    pub fn patience(&self) -> Option<Duration> {
        const UNITS: [Duration; 7] = [
            Duration::from_nanos(1),
            Duration::from_micros(1),
            Duration::from_millis(1),
            Duration::from_secs(1),
            Duration::from_mins(1),
            Duration::from_hours(1),
            Duration::from_hours(24),
        ];
        let unit = self.unit.and_then(|unit| UNITS.get(usize::try_from(unit).ok()?));
        Some(match u64::try_from(self.timeout?).ok()? {
            0 => Duration::MAX,
            count => {
                let nanos = unit.unwrap_or(&UNITS[2]).as_nanos() * u128::from(count);
                Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
            }
        })
    }
}
