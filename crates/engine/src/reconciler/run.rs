//! One run over a whole table, in constant memory and with its place saved as it goes.
//!
//! It scans the store for stale and extra rows, and then walks the table by key for missing ones.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use rowrelay_change::Key;
use rowrelay_runtime::failpoint;
use rowrelay_schema::{Schema, Selection};
use rowrelay_state::progress::{Bookmark, Progress, Work};
use serde::{Deserialize, Serialize};

use super::Verification;
use super::judge::Judge;
use super::steps::side_by_side;
use crate::mirror::keys_of;
use crate::{Difference, DigestPage, Digests, Fault, Mirror, Pace, Page, Sink, refresh};

const SAVE_EVERY: Duration = Duration::from_secs(1);
/// Judging suspects waits for every hop. If that is slow, this many times as long passes before the
/// next save, up to the limit.
const REST_FACTOR: u32 = 4;
const LONGEST_REST: Duration = Duration::from_secs(20);
/// This many keys that are only looked up count as one row towards a limit on the rate.
const KEYS_PER_ROW: usize = 10;

/// What a run does about the rows that it meets.
pub(super) enum Mode<'a> {
    /// It writes those that differ.
    Load,
    /// It writes them all, and deletes those that are extra.
    Rewrite,
    /// It tells drift from lag, and perhaps repairs it.
    Compare(Judge<'a>),
}

pub(super) struct Run<'a> {
    pub sink: &'a dyn Sink,
    /// The same sink, if it has a store.
    pub mirror: Option<&'a Mirror>,
    pub schema: &'a Schema,
    pub pace: &'a Pace,
    pub mode: Mode<'a>,
    /// The store's, in a quick comparison.
    pub digests: Option<&'a dyn Digests>,
    pub bookmark: Bookmark<'a>,
}

/// One step of the scan.
enum Scanned {
    Rows(Page),
    Digests(DigestPage),
}

/// What is saved beside the place.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Notes {
    /// A comparison goes on only if this, which describes both of its sides, is the same.
    pub subject: String,
    /// How many rows the scan has met.
    held: u64,
    /// Whether the store may have lost its record of spellings.
    #[serde(skip)]
    pub restores_spellings: bool,
    pub copied: usize,
    pub found: Verification,
    /// The place is saved only when there are none.
    #[serde(skip)]
    suspects: Vec<Difference>,
}

/// What one chunk of the table came to.
#[derive(Default)]
struct Walked {
    through: Option<Key>,
    listed: usize,
    copied: usize,
    suspects: Vec<Difference>,
}

impl Run<'_> {
    pub async fn finish(&self, mut progress: Progress<Notes>) -> Result<Progress<Notes>> {
        self.pace.reach(progress.rows);
        let mut copies_all = matches!(self.mode, Mode::Rewrite);
        if let Some(mirror) = self.mirror.filter(|_| progress.after.is_none()) {
            self.scan(mirror, &mut progress).await?;
            copies_all |= matches!(self.mode, Mode::Load) && progress.notes.held == 0;
        }
        self.walk(self.mirror.filter(|_| !copies_all), &mut progress).await?;
        self.judge(&mut progress.notes).await?;
        Ok(progress)
    }

    /// The next page is fetched while one is compared.
    async fn scan(&self, mirror: &Mirror, progress: &mut Progress<Notes>) -> Result<()> {
        let restores = match self.mode {
            Mode::Load => true,
            Mode::Rewrite => false,
            Mode::Compare(_) => progress.notes.restores_spellings,
        };
        let compare = |scanned| async move {
            match scanned {
                Scanned::Rows(Page { rows, cursor }) => {
                    let count = rows.len();
                    self.pace.wait_for(count).await;
                    if restores {
                        mirror.restore_spellings(self.schema, &rows).await?;
                    }
                    Ok((cursor, count as u64, mirror.compare_held(self.schema, rows).await?))
                }
                Scanned::Digests(DigestPage { digests, cursor }) => {
                    let mut unmatched = Vec::new();
                    for digests in digests.chunks(self.pace.chunk_rows()) {
                        self.pace.wait_for(digests.len()).await;
                        unmatched.extend(mirror.unmatched(self.schema, digests).await?);
                    }
                    Ok((
                        cursor,
                        digests.len() as u64,
                        mirror.compare(self.schema, unmatched).await?,
                    ))
                }
            }
        };
        let (from, rows) = (progress.scan.clone(), self.pace.chunk_rows());
        let pages = match self.digests {
            Some(digests) => digests.scan(self.schema, from).map_ok(Scanned::Digests).boxed(),
            None => mirror.store.scan(self.schema, rows, from).map_ok(Scanned::Rows).boxed(),
        };
        let (driver, mut pages) = side_by_side(pages.map_ok(compare), 2);
        let take = async {
            let mut save_at = Instant::now() + SAVE_EVERY;
            while let Some((cursor, count, mut differences)) = pages.try_next().await? {
                match self.mode {
                    Mode::Rewrite => differences.retain(|found| found.fault == Fault::Extra),
                    _ => progress.rows += count,
                }
                match self.mode {
                    Mode::Compare(_) => progress.notes.suspects.extend(differences),
                    _ => drop(mirror.repair(self.schema, keys_of(&differences)).await?),
                }
                (progress.scan, progress.notes.held) = (Some(cursor), progress.notes.held + count);
                self.save(progress, &mut save_at).await?;
                failpoint("reconcile.after_scan_page");
            }
            Ok(())
        };
        tokio::try_join!(driver, take).map(drop)
    }

    /// With a mirror it takes only the keys that the store lacks, and otherwise every row.
    async fn walk(&self, mirror: Option<&Mirror>, progress: &mut Progress<Notes>) -> Result<()> {
        let rows = self.pace.chunk_rows();
        let by_keys = mirror.is_some() || self.sink.projection().as_table().is_none();
        let chunks = stream::try_unfold(Some(progress.after.clone()), move |after| async move {
            let Some(after) = after else { return Ok(None) };
            let places = if by_keys { 0..rows } else { rows - 1..rows };
            let keys =
                self.sink.projection().keys(self.schema, after.clone(), places.clone()).await?;
            let through = keys.get(places.len() - 1).cloned();
            let selection = match by_keys {
                true => Selection::Keys(keys),
                false => Selection::Range { after, through: through.clone() },
            };
            anyhow::Ok(Some((self.take(mirror, selection, through.clone()), through.map(Some))))
        });
        // Results come in order, so a place is saved only after all that precedes it was written.
        let at_once = if self.mirror.is_some() { 4 } else { 1 };
        let (driver, mut chunks) = side_by_side(chunks, at_once);
        let take = async {
            // The first chunk is saved at once, which puts on record that the scan has ended.
            let mut save_at = Instant::now();
            while let Some(Walked { through, listed, copied, suspects }) = chunks.try_next().await?
            {
                progress.rows += (copied + suspects.len()) as u64;
                progress.notes.copied += copied;
                progress.notes.found.rows += listed as u64;
                progress.notes.suspects.extend(suspects);
                self.pace.reach(progress.rows);
                if through.is_some() {
                    progress.after = through;
                    failpoint("reconcile.after_chunk");
                    self.save(progress, &mut save_at).await?;
                }
            }
            Ok(())
        };
        tokio::try_join!(driver, take).map(drop)
    }

    async fn take(
        &self,
        mirror: Option<&Mirror>,
        mut selection: Selection,
        through: Option<Key>,
    ) -> Result<Walked> {
        let (mut walked, mut rows) =
            (Walked { through, ..Walked::default() }, self.pace.chunk_rows());
        if let (Some(mirror), Selection::Keys(keys)) = (mirror, &mut selection) {
            let listed = keys.len();
            // The scan has met an entry whose write was cut short, unless that was this load's own.
            let held = match (self.digests, &self.mode) {
                (Some(digests), _) => mirror.holds_by_count(self.schema, digests, keys).await?,
                (None, Mode::Compare(_)) => mirror.store.holds(keys).await?,
                (None, _) => mirror.store.holds_whole(keys).await?,
            };
            walked.listed = keys.len();
            let mut held = held.into_iter();
            keys.retain(|_| held.next() != Some(true));
            rows = (listed - walked.listed + keys.len()).max(listed / KEYS_PER_ROW);
        }
        self.pace.wait_for(rows).await;
        match (&self.mode, mirror, selection) {
            (_, _, Selection::Keys(keys)) if keys.is_empty() => {}
            (Mode::Compare(_), Some(mirror), Selection::Keys(keys)) => {
                // A key that is listed, has no row and is not held does not count as a row.
                walked.listed -= keys.len();
                walked.suspects = mirror.compare(self.schema, keys).await?;
                walked.listed += walked.suspects.len();
            }
            (_, _, selection) => {
                walked.copied = refresh::present_rows(self.sink, self.schema, selection).await?;
            }
        }
        Ok(walked)
    }

    /// A reconcile that is owed saves every step. A comparison should write little.
    async fn save(&self, progress: &mut Progress<Notes>, save_at: &mut Instant) -> Result<()> {
        self.pace.reach(progress.rows);
        let is_owed = self.bookmark.work == Work::Owed;
        let (started, suspects) = (Instant::now(), progress.notes.suspects.len());
        if is_owed || started >= *save_at || suspects >= self.pace.chunk_rows() {
            self.judge(&mut progress.notes).await?;
            let unsaved = progress.notes.found.split_off_unsaved();
            let is_current = self.bookmark.save(progress).await?;
            progress.notes.found.differences.extend(unsaved);
            ensure!(is_current || !is_owed, "the reconcile must start over");
            *save_at =
                Instant::now() + (started.elapsed() * REST_FACTOR).clamp(SAVE_EVERY, LONGEST_REST);
        }
        Ok(())
    }

    async fn judge(&self, notes: &mut Notes) -> Result<()> {
        let Mode::Compare(judge) = &self.mode else { return Ok(()) };
        judge.judge(std::mem::take(&mut notes.suspects), &mut notes.found).await
    }
}
