//! The receiving side, with no knowledge of any particular store.
//!
//! A [`Consumer`] feeds a [`Sink`] from its queue. A [`Mirror`] is the sink that keeps a [`Store`]
//! equal to a table. [`Upkeep`] does for mirrors what no message asks for: it watches each one's
//! `standing`, runs a `pass` when one is owed, and otherwise sweeps with `verify`. Both find
//! differences with `compare`, and `mend` them by refresh.

mod arrival;
mod audit;
mod backfill;
mod compare;
mod conflict;
mod consumer;
mod dead_letters;
mod delivery;
mod dropped;
mod mend;
mod mirror;
mod pace;
mod pass;
mod present;
mod restore;
mod rival;
mod spelling;
mod standing;
mod store;
mod upkeep;
mod verify;

pub use arrival::{Arrivals, Earlier};
pub use compare::{Difference, Fault};
pub use consumer::{Consumer, Received, Sink};
pub use dead_letters::{Retried, retry};
pub use mirror::Mirror;
pub use pace::Pace;
pub use present::presented;
pub use rival::{ANSWER_WITHIN, Surplus};
pub use store::{
    Counts, Generation, Held, Note, Origin, Outcome, Page, READ_BYTES, REMEMBER_DELETES, Spelling,
    Store, WrongCount, fingerprint,
};
pub use upkeep::{Settings, Upkeep};
pub use verify::{Remedy, Verification, Verifier};
