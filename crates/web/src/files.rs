//! How many of the process's files a server may spend on connections.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Each connection has buffers, so their number is bounded however many files there are.
const MOST_CONNECTIONS: u32 = 2048;

/// The API's connections, the searches that they start and the console's connections take one
/// share each at most, which leaves half of the files to the engine.
const SHARES: u32 = 6;

/// Raises the soft limit on files if that helps, since it is often 1,024 under a far higher hard one.
pub(crate) fn reserve_for_connections() -> u32 {
    let wanted = u64::from(MOST_CONNECTIONS * SHARES);
    let capped = |limit: Option<u64>| limit.map_or(wanted, |limit| limit.min(wanted));
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let (soft, hard) = (capped(current), capped(maximum));
    let raised = Rlimit { current: Some(hard), maximum };
    let files =
        if soft < hard && setrlimit(Resource::Nofile, raised).is_ok() { hard } else { soft };
    (files as u32 / SHARES).max(1)
}
