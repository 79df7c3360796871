//! Hands out each outbox row of some tables once, oldest first.

use std::time::Duration;

use anyhow::Result;
use rowrelay_mysql::{dialect, versions};
use tokio::time::Instant;

use crate::cursor::Cursor;
use crate::outbox::{self, PAGE_BYTES, PAGE_ROWS, Page, SURVEY_ROWS, Scope};
use crate::relay::Shared;

const SURVEY_EVERY: Duration = Duration::from_secs(1);
/// A survey of all ids wades through every row that another table has waiting, and every deleted
/// one that a long snapshot holds. It may take this small a share of the time; the surveys in
/// between look only at the gaps.
const SURVEY_SHARE: u32 = 100;
const LONGEST_SURVEY_PAUSE: Duration = Duration::from_secs(60);
/// A read that takes this long, and is not full, has waded through such rows.
const WADING: Duration = Duration::from_millis(10);

/// Reads the rows of its scope that its cursor has not passed.
pub struct Reader {
    pub scope: Scope,
    pub cursor: Cursor,
    /// Joined gaps can cover a whole page of rows that are in flight, which is then looked past.
    after: u64,
    /// How many rows are expected to fit into a page.
    rows: usize,
    next_survey: Instant,
    aged: Instant,
    next_full_survey: Instant,
    waded: bool,
}

impl Reader {
    pub fn new(scope: Scope, cursor: Cursor) -> Reader {
        let (after, rows, now) = (0, PAGE_ROWS, Instant::now());
        let next_full_survey =
            if matches!(scope, Scope::Only(_)) { now + LONGEST_SURVEY_PAUSE } else { now };
        Reader {
            scope,
            cursor,
            after,
            rows,
            next_survey: now + SURVEY_EVERY,
            aged: now,
            next_full_survey,
            waded: false,
        }
    }

    /// Makes the next read begin with a survey, which rules out at once what the scope skips.
    pub fn survey_soon(&mut self) {
        (self.next_survey, self.waded, self.after) = (Instant::now(), true, 0);
    }

    /// Reads one page, and returns it with the cursor from before it.
    pub async fn next(&mut self, shared: &Shared) -> Result<(Page, Cursor)> {
        let _read = shared.in_flight.begin_read();
        if Instant::now() >= self.next_survey {
            self.survey(shared).await?;
        }
        let (started, before) = (Instant::now(), self.cursor.clone());
        let mut page =
            outbox::read(&shared.engine.database, &self.scope, &self.cursor, self.after, self.rows)
                .await?;
        self.waded = !page.full && started.elapsed() > WADING;
        if self.after > 0 && self.has_passed_over(shared).await? {
            (page.entries, page.full) = (Vec::new(), true);
        }
        self.cursor.pass(page.entries.iter().map(|entry| entry.id));
        if let Some(weight) = page.bytes.checked_div(page.entries.len()) {
            self.rows = (PAGE_BYTES / weight).clamp(1, PAGE_ROWS);
        }
        let last = page.entries.last().map_or(0, |entry| entry.id);
        let held = &mut shared.in_flight.ids().held;
        page.entries.retain(|entry| held.insert(entry.id));
        self.after = if page.full && page.entries.is_empty() { last } else { 0 };
        Ok((page, before))
    }

    /// Whether a row has been committed among those looked past. It must go before any later one.
    async fn has_passed_over(&self, shared: &Shared) -> Result<bool> {
        let runs = self.cursor.gaps().map(|(first, last)| (first, last.min(self.after)));
        let runs = Vec::from_iter(runs.filter(|(first, last)| first <= last));
        let ids = outbox::ids(&shared.engine.database, &self.scope, &runs, str::to_owned).await?;
        let held = &shared.in_flight.ids().held;
        Ok(ids.iter().any(|id| !held.contains(id)))
    }

    async fn survey(&mut self, shared: &Shared) -> Result<()> {
        let database = &shared.engine.database;
        if self.waded {
            // Such rows may lie beyond the last id that any read has seen.
            self.cursor.approach(versions::next(database).await?.0);
        }
        if self.aged.elapsed() >= SURVEY_EVERY {
            self.cursor.age();
            self.aged = Instant::now();
        }
        let (started, is_full) = (Instant::now(), Instant::now() >= self.next_full_survey);
        let runs =
            if is_full { vec![(0, self.cursor.high())] } else { self.cursor.gaps().collect() };
        let ids = outbox::ids(database, &self.scope, &runs, dialect::dirty).await?;
        if is_full {
            self.next_full_survey =
                started + (started.elapsed() * SURVEY_SHARE).min(LONGEST_SURVEY_PAUSE);
        }
        let (held, unsurveyed) = (&shared.in_flight.ids().held, ids.get(SURVEY_ROWS - 1).copied());
        self.cursor.narrow(ids.into_iter().filter(|id| !held.contains(id)), unsurveyed);
        self.next_survey = Instant::now() + SURVEY_EVERY;
        Ok(())
    }
}
