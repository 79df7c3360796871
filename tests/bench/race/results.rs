//! What each side achieved in each round, and how Rowrelay compares with the peers.

use super::side::{Lap, Side};
use crate::figures::{Costs, Rounds, peak_megabytes_of, processor_seconds};

#[derive(Default)]
pub struct Results {
    pub name: &'static str,
    pub is_peer: bool,
    pub rate: Rounds,
    pub p50: Rounds,
    pub p99: Rounds,
    cost: Rounds,
    megabytes: Rounds,
}

/// The processor time of a side and of the servers, from the moment at which a lap's clock starts.
pub struct Meter {
    pid: u32,
    before: f64,
    servers: Costs,
}

impl Meter {
    pub fn start(lap: &Lap) -> Meter {
        Meter { pid: lap.pid, before: processor_seconds(lap.pid), servers: Costs::start() }
    }
}

impl Results {
    pub fn new(name: &'static str, is_peer: bool) -> Results {
        Results { name, is_peer, ..Results::default() }
    }

    /// Forgets the laps that warmed the side and the servers.
    pub fn clear(&mut self) {
        *self = Results::new(self.name, self.is_peer);
    }

    /// Records the costs of a lap that has just delivered its last row.
    pub fn push_costs(&mut self, meter: Meter, rows: u64) {
        let seconds = processor_seconds(meter.pid) - meter.before;
        meter.servers.report_named(self.name, seconds, rows);
        self.cost.push(seconds * 1e6 / rows as f64);
        self.megabytes.push(peak_megabytes_of(meter.pid).unwrap());
    }

    pub fn report_costs(&self, sides: &[Side]) {
        self.cost.report("its own processor time", "s a million");
        self.megabytes.report("peak memory", "MB");
        if let Some(least) = self.rival(sides, |peer| &peer.megabytes, Rounds::least_of) {
            least.times(&self.megabytes).report("the smaller peer's is larger by", "times");
        }
    }

    /// The better peer's figure in each round. A peer has no rival.
    pub fn rival(
        &self,
        sides: &[Side],
        figure: fn(&Results) -> &Rounds,
        better: fn(&Rounds, &Rounds) -> Rounds,
    ) -> Option<Rounds> {
        let peers = sides.iter().map(|side| &side.results).filter(|it| it.is_peer && !self.is_peer);
        peers.map(|peer| figure(peer).clone()).reduce(|one, other| better(&one, &other))
    }
}
