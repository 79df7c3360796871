//! Errors in a form that can be shared and put on record.

use std::io;

use serde::{Serialize, Serializer};
use tokio::time::error::Elapsed;

use crate::{TimedOut, explain};

/// An error's text, with the facts that diagnosis goes by, so that nothing depends on its wording.
///
/// It is serialized as its text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct Failure {
    pub text: String,
    /// Whether a server took too long to answer.
    pub timed_out: bool,
    /// Whether a call to the search server or to Redis failed, whichever store it was for.
    pub of_store_server: bool,
}

impl Failure {
    pub fn of(error: &anyhow::Error) -> Failure {
        let known = error.downcast_ref::<Failure>();
        let mut of_sockets = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
        Failure {
            text: explain(error),
            timed_out: known.is_some_and(|known| known.timed_out)
                || error.is::<TimedOut>()
                || error.is::<Elapsed>()
                || of_sockets.any(|cause| cause.kind() == io::ErrorKind::TimedOut),
            of_store_server: known.is_some_and(|known| known.of_store_server),
        }
    }

    /// Makes the error with which a store's client reports a failed call.
    pub fn store_call(text: String, timed_out: bool) -> anyhow::Error {
        Failure { text, timed_out, of_store_server: true }.into()
    }
}

impl Serialize for Failure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}
