//! Message bodies travel compressed. RabbitMQ copies each byte many times, and rows repeat much.

use std::io;

use bytes::Bytes;
use lapin::BasicProperties;
use lapin::message::Delivery;

use crate::channel::PERSISTENT;

/// The `content-encoding` of a packed body.
const ENCODING: &str = "zstd";
const LEVEL: i32 = 1;
/// What RabbitMQ allows a message. Ours stay far below it.
const UNPACKED_BYTES: usize = 16 << 20;

pub fn pack(bodies: Vec<Vec<u8>>) -> io::Result<Vec<Bytes>> {
    let mut compressor = zstd::bulk::Compressor::new(LEVEL)?;
    bodies.into_iter().map(|body| compressor.compress(&body).map(Bytes::from)).collect()
}

/// The properties of a message whose body is packed.
pub fn properties() -> BasicProperties {
    BasicProperties::default()
        .with_delivery_mode(PERSISTENT)
        .with_content_type("application/json".into())
        .with_content_encoding(ENCODING.into())
}

/// A body that cannot be unpacked stays as it is, and so is parked as unreadable.
pub fn unpack(delivery: Delivery) -> Vec<u8> {
    let encoding = delivery.properties.content_encoding().as_ref();
    let is_packed = encoding.is_some_and(|encoding| encoding.as_str() == ENCODING);
    is_packed.then(|| decompress(&delivery.data)).flatten().unwrap_or(delivery.data)
}

fn decompress(packed: &[u8]) -> Option<Vec<u8>> {
    let size = zstd::zstd_safe::get_frame_content_size(packed).ok()??.try_into().ok()?;
    (size <= UNPACKED_BYTES).then(|| zstd::bulk::decompress(packed, size).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_unpacked_only_if_it_is_whole_and_within_the_limit() {
        let bodies = [0, 1].map(|excess| vec![b' '; UNPACKED_BYTES + excess]);
        let packed = pack(bodies.to_vec()).unwrap();
        assert_eq!(decompress(&packed[0]).as_ref(), Some(&bodies[0]));
        assert_eq!(decompress(&packed[1]), None);
        assert_eq!(decompress(&packed[0][..packed[0].len() - 1]), None);
    }
}
