//! Ports for servers that cannot be handed a socket.

use std::fmt;
use std::net::{TcpListener, UdpSocket};
use std::ops::Range;

/// Below the ephemeral range, so that nothing else is given a port while its server starts.
const PORTS: Range<u16> = 22_000..23_000;

/// A TCP port that no other test, in any process, is given while this lives.
pub struct Port {
    /// The UDP port of the same number serves as the lock.
    lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Port {
        let reserve = |port| {
            let lock = UdpSocket::bind(("127.0.0.1", port)).ok()?;
            TcpListener::bind(("127.0.0.1", port)).is_ok().then_some(Port { lock })
        };
        // At random, so that a client of a server that has ended is unlikely to meet its successor.
        fastrand::choose_multiple(PORTS, 100).into_iter().find_map(reserve).expect("a free port")
    }

    pub fn number(&self) -> u16 {
        self.lock.local_addr().unwrap().port()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().fmt(f)
    }
}
