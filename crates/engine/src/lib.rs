//! The middle of Rowrelay. It knows no particular source, transport or store.
//!
//! A source hands changes to the [`Publisher`], and a [`Transport`] carries them to each sink's
//! consumer. A [`Projection`] turns them into documents for a [`Sink`]. A [`Mirror`] is the sink that
//! keeps a [`Store`] equal to its projection. The [`Reconciler`] does what no message asks for, and
//! the supervisor decides when. `docs/architecture.md` has the whole picture.

mod arrival;
pub mod cascade;
mod consumer;
mod dead_letters;
mod delivery;
mod engine;
mod fan_out;
mod history;
mod mirror;
mod pace;
mod plan;
mod present;
mod projection;
mod publisher;
mod reconciler;
mod refresh;
mod sink;
mod spelling;
mod store;
mod successor;
mod supervisor;

pub use arrival::{Arrivals, Earlier};
pub use dead_letters::Retried;
pub use engine::Engine;
pub use mirror::{ANSWER_WITHIN, Difference, Fault, Mirror, Surplus, store_in_use};
pub use pace::Pace;
pub use plan::{Dependent, Plan, Route};
pub use present::presented;
pub use projection::{Projection, Touched, Untraced};
pub use publisher::{Published, Publisher};
pub use reconciler::{Comparison, Depth, Reconciler, Remedy, Verification};
pub use rowrelay_transport::Transport;
pub use sink::{Received, Sink};
pub use store::{
    Counts, Digest, DigestPage, Digests, Filter, Generation, Held, Invalidator, Linked, Links,
    Note, Origin, Outcome, Page, READ_BYTES, REMEMBER_DELETES, Removal, Spelling, Store, Strays,
    TAG_DIGITS, Tag, WrongCount, fingerprint,
};
pub use supervisor::Settings;
