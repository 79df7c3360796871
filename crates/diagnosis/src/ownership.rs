//! Whose the queues are.

use anyhow::Result;
use rowrelay_state::installation::Installation;
use rowrelay_transport::Transport;

/// Refuses queues that are not this installation's, on this server or on the one on record.
pub async fn check_queues(transport: &dyn Transport, installation: &Installation) -> Result<()> {
    transport.check_owner(&[installation.fingerprint(), installation.recorded_fingerprint()]).await
}
