//! How every role behaves when something goes wrong.

mod abridged;
mod explain;
mod failpoint;
mod failure;
mod lookalike;
mod refusal;
mod retry;

pub use abridged::abridged;
pub use explain::explain;
pub use failpoint::{failpoint, taken_out};
pub use failure::Failure;
pub use lookalike::Lookalike;
pub use refusal::{Refusal, Scope};
pub use retry::{TimedOut, keep_trying, within};
