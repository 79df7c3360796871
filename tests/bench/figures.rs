use std::fmt;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::support::process::Process;
use crate::support::servers::Server;

pub const ROUNDS: usize = 3;

/// One measurement from each round.
#[derive(Clone, Default)]
pub struct Rounds(Vec<f64>);

impl Rounds {
    pub fn push(&mut self, value: f64) {
        self.0.push(value);
    }

    /// Round by round, so that each pair shares its conditions.
    pub fn times(&self, other: &Rounds) -> Rounds {
        Rounds(self.0.iter().zip(&other.0).map(|(ours, theirs)| ours / theirs).collect())
    }

    pub fn best_of(&self, other: &Rounds) -> Rounds {
        Rounds(self.0.iter().zip(&other.0).map(|(one, other)| one.max(*other)).collect())
    }

    pub fn least_of(&self, other: &Rounds) -> Rounds {
        Rounds(self.0.iter().zip(&other.0).map(|(one, other)| one.min(*other)).collect())
    }

    pub fn percent_of(&self, other: &Rounds) -> Rounds {
        Rounds(self.times(other).0.iter().map(|ratio| ratio * 100.0).collect())
    }

    /// Each round beside the best of the limit's, since one round of a limit swings by a third.
    pub fn percent_of_best(&self, limit: &Rounds) -> Rounds {
        Rounds(self.0.iter().map(|rate| rate / limit.highest() * 100.0).collect())
    }

    pub fn report(&self, what: &str, unit: &str) {
        println!("  {what:<44} {self} {unit}");
    }

    /// For a figure that is meant to stay under `limit`.
    pub fn report_beside_limit(&self, what: &str, unit: &str, limit: f64) {
        let share = self.median() / limit * 100.0;
        self.report(what, &format!("{unit}; {share:.0}% of the target, which is under {limit}"));
    }

    pub fn highest(&self) -> f64 {
        self.0.iter().copied().fold(0.0, f64::max)
    }

    pub fn median(&self) -> f64 {
        self.sorted()[self.0.len() / 2]
    }

    fn sorted(&self) -> Vec<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted
    }
}

/// Reports a figure that was measured once.
pub fn single(what: &str, value: f64, unit: &str) {
    Rounds(vec![value]).report(what, unit);
}

/// The same, for one that is meant to stay under `limit`.
pub fn beside_limit(what: &str, value: f64, unit: &str, limit: f64) {
    Rounds(vec![value]).report_beside_limit(what, unit, limit);
}

/// The p50 and the p99, in milliseconds.
pub fn percentiles(mut latencies: Vec<Duration>) -> [f64; 2] {
    latencies.sort();
    [50, 99].map(|percent| latencies[latencies.len() * percent / 100].as_secs_f64() * 1e3)
}

/// The median, then the lowest and highest.
impl fmt::Display for Rounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sorted = self.sorted();
        let (low, median, high) = (sorted[0], sorted[sorted.len() / 2], sorted[sorted.len() - 1]);
        let digits = if median < 10.0 { 2 } else { usize::from(median < 100.0) };
        if sorted.len() == 1 {
            return write!(f, "{median:>8.digits$}");
        }
        write!(f, "{median:>8.digits$} ({low:.digits$} to {high:.digits$})")
    }
}

/// The most memory that the process has had resident.
pub fn peak_megabytes(process: &Process) -> Option<f64> {
    peak_megabytes_of(process.id())
}

pub fn peak_megabytes_of(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"))?;
    Some(kilobytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// Asking for these takes a while, and no benchmark restarts a server.
static SERVER_PIDS: LazyLock<[(Server, u32); 4]> =
    LazyLock::new(|| Server::ALL.map(|server| (server, server.pid().unwrap())));

/// Where the time goes: the processor time of a program, of each server and of the benchmark.
pub struct Costs {
    servers: [(Server, u32, f64); 4],
    benchmark: f64,
    started: Instant,
}

impl Costs {
    pub fn start() -> Costs {
        Costs {
            servers: SERVER_PIDS.map(|(server, pid)| (server, pid, processor_seconds(pid))),
            benchmark: processor_seconds(std::process::id()),
            started: Instant::now(),
        }
    }

    pub fn report(self, process: &Process, rows: u64) {
        self.report_all(std::slice::from_ref(process), rows);
    }

    pub fn report_all(self, processes: &[Process], rows: u64) {
        let own = processes.iter().fold(0.0, |sum, process| sum + processor_seconds(process.id()));
        self.report_named("Rowrelay", own, rows);
    }

    /// For work that the benchmark does itself.
    pub fn report_client(self, name: &str, rows: u64) {
        self.report_named(name, 0.0, rows);
    }

    /// For a program that has had `own` seconds since the start.
    pub fn report_named(self, name: &str, own: f64, rows: u64) {
        let servers = self.spent().map(|(server, seconds)| (format!("{server:?}"), seconds));
        let benchmark = processor_seconds(std::process::id()) - self.benchmark;
        let mut parts = vec![("its own".to_owned(), own), ("the benchmark".to_owned(), benchmark)];
        parts.extend(servers);
        parts.retain(|(_, seconds)| *seconds > 0.0);
        let elapsed = self.started.elapsed().as_secs_f64();
        let cores = parts.iter().map(|(_, seconds)| seconds).sum::<f64>() / elapsed;
        let each =
            |(who, seconds): &(String, f64)| format!("{who} {:.1}", seconds * 1e6 / rows as f64);
        let parts = Vec::from_iter(parts.iter().map(each)).join(", ");
        println!("  {name}: {elapsed:.2} s on {cores:.2} cores; processor µs a row: {parts}");
    }

    pub fn spent(&self) -> impl Iterator<Item = (Server, f64)> {
        self.servers.iter().map(|&(server, pid, before)| (server, processor_seconds(pid) - before))
    }
}

/// Waits until the servers have finished purging and merging, so that no side pays for another.
pub async fn quiet() {
    const LOOK: Duration = Duration::from_millis(500);
    let started = Instant::now();
    loop {
        let costs = Costs::start();
        tokio::time::sleep(LOOK).await;
        if costs.spent().map(|(_, seconds)| seconds).sum::<f64>() < LOOK.as_secs_f64() / 5.0 {
            return;
        }
        assert!(started.elapsed() < Duration::from_secs(300), "the servers stay busy");
    }
}

pub fn processor_seconds(pid: u32) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let user_and_system = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}
