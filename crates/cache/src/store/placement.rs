//! Which script writes a cache's entries.

use std::sync::PoisonError;

use anyhow::Result;

use super::CacheStore;
use crate::layout::{BUCKETS, Window};
use crate::scripts::{self, With};

/// It is on record in Redis, since it depends on earlier configs too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// There are only versions and counts.
    Bare,
    /// An entry changes in the same script as its version.
    Inline,
    /// An entry changes in the next script. A cache that has once needed this stays so.
    Placed,
}

impl Placement {
    pub fn as_str(self) -> &'static str {
        match self {
            Placement::Bare => "bare",
            Placement::Inline => "inline",
            Placement::Placed => "placed",
        }
    }
}

impl CacheStore {
    /// The one that was last seen. A script refuses a caller for whom it is out of date.
    pub(super) fn placement(&self) -> Placement {
        *self.placement.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn read_placement(&self) -> Result<Placement> {
        let read = redis::cmd("HMGET").with((self.layout.named("meta"), "placed", "owns_rows"));
        let placement = match self.client.query::<(Option<u8>, Option<u8>)>(read).await? {
            (Some(_), _) => Placement::Placed,
            (None, Some(_)) => Placement::Inline,
            (None, None) => Placement::Bare,
        };
        *self.placement.lock().unwrap_or_else(PoisonError::into_inner) = placement;
        Ok(placement)
    }

    /// Turns inline entries into placed ones, where that is due. Changes wait meanwhile, and readers do not.
    pub(super) async fn convert(&self) -> Result<()> {
        let Some(first) = self.meta_field("unconverted").await? else { return Ok(()) };
        let (layout, mut window) = (&self.layout, Window::at(first.parse().unwrap_or_default()));
        while !window.is_at_end() {
            let keys = window.0.clone().flat_map(|it| [layout.versions(it), layout.names(it)]);
            let step = layout.call(&scripts::CONVERT, keys).with((window.bounds(), BUCKETS));
            window.move_to(self.client.query(step).await?);
        }
        Ok(())
    }
}
