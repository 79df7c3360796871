//! How every role behaves when something goes wrong.

mod failpoint;
mod refusal;
mod retry;

pub use failpoint::failpoint;
pub use refusal::{Refusal, Scope};
pub use retry::{TimedOut, keep_trying, within};
