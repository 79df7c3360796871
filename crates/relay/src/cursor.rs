//! Where the next read should look. It only saves wading through deleted rows: a fresh cursor
//! reads everything, and a survey finds whatever an old one has missed.

use std::collections::BTreeMap;

use rowrelay_mysql::versions::RESERVED;

/// Past this many, the nearest gaps are joined, to keep the statement short.
const MOST_GAPS: usize = 128;

/// The first and last of some consecutive ids.
pub type Run = (u64, u64);

/// The ids that a reader has yet to see.
#[derive(Clone, Default)]
pub struct Cursor {
    high: u64,
    /// First id to last id of each run below `high` that may yet be committed.
    gaps: BTreeMap<u64, u64>,
    /// Every id up to this one has been inserted if it ever will be.
    trusted: u64,
    /// `high` when the cursor last aged.
    issued: u64,
}

impl Cursor {
    pub fn high(&self) -> u64 {
        self.high
    }

    pub fn gaps(&self) -> impl Iterator<Item = Run> {
        let gaps = self.gaps.iter().filter(|_| !rowrelay_runtime::taken_out("outbox.holes"));
        gaps.map(|(&first, &last)| (first, last))
    }

    /// Notes the ids of one read, in rising order.
    pub fn pass(&mut self, ids: impl Iterator<Item = u64>) {
        for id in ids {
            if id > self.high {
                self.open(self.high + 1, id - 1);
                self.high = id;
            } else if let Some((&first, &last)) =
                self.gaps.range(..=id).next_back().filter(|&(_, &last)| id <= last)
            {
                self.gaps.remove(&first);
                self.open(first, id.saturating_sub(1));
                self.open(id + 1, last);
            }
        }
        self.shorten();
    }

    /// Makes a gap of the ids below `counter`, so that a survey can rule them out.
    pub fn approach(&mut self, counter: u64) {
        let issued = counter.saturating_sub(1);
        if issued > self.high {
            self.open(self.high + 1, issued);
            self.high = issued;
        }
    }

    /// Call it no more than once a second.
    pub fn age(&mut self) {
        self.trusted = std::mem::replace(&mut self.issued, self.high);
    }

    /// Replaces the old gaps with the ids that a survey found waiting, committed or not.
    ///
    /// Gaps that have not aged twice stay: their ids may be issued but not yet inserted.
    /// `unsurveyed` is where the survey stopped, if it was cut short.
    pub fn narrow(&mut self, waiting: impl Iterator<Item = u64>, unsurveyed: Option<u64>) {
        let trusted = self.trusted.max(self.high.saturating_sub(RESERVED));
        self.gaps.retain(|_, last| *last > trusted);
        let runs = self.gaps().map(|(first, last)| (first.max(trusted + 1), last));
        let mut runs: Vec<_> = runs
            .chain(waiting.map(|id| (id, id)))
            .chain(unsurveyed.map(|id| (id, self.high)))
            .collect();
        runs.sort_unstable();
        self.rebuild(runs, 1);
        self.shorten();
    }

    /// Opens again whatever another cursor has yet to read.
    pub fn include(&mut self, other: &Cursor) {
        let theirs = other.gaps().chain([(other.high + 1, self.high)]);
        let theirs = theirs.map(|(first, last)| (first, last.min(self.high)));
        let mut runs: Vec<_> =
            self.gaps().chain(theirs.filter(|(first, last)| first <= last)).collect();
        runs.sort_unstable();
        self.rebuild(runs, 1);
        (self.trusted, self.issued) =
            (self.trusted.min(other.trusted), self.issued.min(other.issued));
        self.shorten();
    }

    fn open(&mut self, first: u64, last: u64) {
        if first <= last {
            self.gaps.insert(first, last);
        }
    }

    fn shorten(&mut self) {
        let mut reach = 2u64;
        while self.gaps.len() > MOST_GAPS {
            self.rebuild(self.gaps().collect(), reach);
            reach = reach.saturating_mul(2);
        }
    }

    /// From sorted runs, joining those that start within `reach` of the one before.
    fn rebuild(&mut self, runs: Vec<Run>, reach: u64) {
        self.gaps.clear();
        for (first, last) in runs {
            match self.gaps.last_entry() {
                Some(mut gap) if first <= gap.get().saturating_add(reach) => {
                    *gap.get_mut() = last.max(*gap.get())
                }
                _ => self.open(first, last),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gaps(cursor: &Cursor) -> Vec<Run> {
        cursor.gaps().collect()
    }

    #[test]
    fn skipped_ids_stay_open_until_they_are_read() {
        let mut cursor = Cursor::default();
        cursor.pass([2, 6].into_iter());
        cursor.pass([4, 7].into_iter());
        assert_eq!((cursor.high(), gaps(&cursor)), (7, vec![(1, 1), (3, 3), (5, 5)]));
    }

    #[test]
    fn a_gap_is_forgotten_only_once_it_has_aged_twice() {
        let mut cursor = Cursor::default();
        cursor.pass([1, 9].into_iter());
        cursor.age();
        cursor.narrow([5].into_iter(), None);
        cursor.narrow([5].into_iter(), None);
        assert_eq!(gaps(&cursor), [(2, 8)]);
        cursor.age();
        cursor.narrow([1, 5].into_iter(), None);
        assert_eq!(gaps(&cursor), [(1, 1), (5, 5)]);
    }

    #[test]
    fn ids_that_were_issued_but_never_read_stay_open() {
        let mut cursor = Cursor::default();
        cursor.pass([1].into_iter());
        cursor.approach(10);
        cursor.approach(5);
        assert_eq!((cursor.high(), gaps(&cursor)), (9, vec![(2, 9)]));
    }

    #[test]
    fn a_cursor_takes_over_what_another_has_not_read() {
        let (mut head, mut lane) = (Cursor::default(), Cursor::default());
        head.pass([1, 2, 3, 5, 6, 7, 8, 9].into_iter());
        lane.pass([1, 3, 4, 5, 6].into_iter());
        head.include(&lane);
        assert_eq!((head.high(), gaps(&head)), (9, vec![(2, 2), (4, 4), (7, 9)]));
    }

    #[test]
    fn joining_gaps_never_drops_an_id() {
        let mut cursor = Cursor::default();
        cursor.pass((1..5000).map(|n| n * 3));
        assert!(gaps(&cursor).len() <= MOST_GAPS);
        let open = |id| cursor.gaps().any(|(first, last)| (first..=last).contains(&id));
        assert!((1..cursor.high()).filter(|id| id % 3 != 0).all(open));
    }
}
