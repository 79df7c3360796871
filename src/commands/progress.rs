//! The speed of work on a whole table, and its progress bar.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rowrelay_engine::{Pace, Sink};

const TEMPLATE: &str = "{prefix} {wide_bar} {human_pos} of about {human_len} rows, {eta} left";

/// How fast a command may read.
#[derive(Clone, Copy, clap::Args)]
pub struct Limit {
    /// Read at most this many rows a second
    #[arg(long, value_name = "ROWS")]
    rate: Option<NonZeroU32>,
}

impl Limit {
    pub fn pace(self) -> Pace {
        Pace::new(self.rate)
    }
}

/// Runs `work` under a bar on standard error, where that is a terminal.
pub async fn show<T>(
    sink: &impl Sink,
    pace: &Pace,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    show_as(sink.name().to_string(), sink, pace, work).await
}

/// The same, with this text before the bar.
pub async fn show_as<T>(
    label: String,
    sink: &impl Sink,
    pace: &Pace,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let estimate = sink.projection().estimated_rows().await?;
    let bar = ProgressBar::new(estimate).with_style(ProgressStyle::with_template(TEMPLATE)?);
    let bar = bar.with_prefix(label).with_finish(ProgressFinish::AndClear);
    let mut work = std::pin::pin!(work);
    loop {
        if let Ok(result) = tokio::time::timeout(Duration::from_millis(200), &mut work).await {
            return result;
        }
        let resuming = bar.position() == 0;
        bar.set_length(estimate.max(pace.rows_done()));
        bar.set_position(pace.rows_done());
        if resuming {
            // Rows from an earlier run say nothing about this one's speed.
            bar.reset_eta();
        }
    }
}
