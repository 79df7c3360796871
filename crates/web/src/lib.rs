//! What Rowrelay's HTTP services share. Nothing here knows what is being served.

mod asset;
mod body;
mod connections;
mod files;
mod guard;
mod json;
mod limits;
mod origin;
mod peer;
mod problem;
mod refusals;
mod server;

pub use asset::assets;
pub use body::body_limit;
pub use json::{JsonArray, JsonObject};
pub use limits::{Limits, Place, limited};
pub use origin::Origin;
pub use problem::Problem;
pub use server::Server;
