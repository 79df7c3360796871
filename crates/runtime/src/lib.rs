//! How every role behaves when something goes wrong.

mod explain;
mod failpoint;
mod lookalike;
mod refusal;
mod retry;

pub use explain::explain;
pub use failpoint::{failpoint, taken_out};
pub use lookalike::Lookalike;
pub use refusal::{Refusal, Scope};
pub use retry::{TimedOut, keep_trying, within};
