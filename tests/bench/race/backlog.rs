//! The races over a backlog. It is written once, and each side reads all of it in each round.

use std::time::{Duration, Instant};

use super::course::{Course, Work};
use super::queue::{Message, Publishing};
use super::results::Meter;
use super::side::Side;
use crate::direct::Direct;
use crate::figures::{ROUNDS, Rounds, quiet, single};
use crate::fixture;

/// The same output with no reading and no building, which no side can be expected to beat.
enum Limit {
    Publishing(Publishing),
    Indexing(Direct),
}

pub async fn run(work: Work, rows: u64) {
    match work {
        Work::Subscription => println!("race-subscription: {rows} hotels, binlog to messages"),
        Work::Load => println!("race-load: {rows} hotels, table to index"),
        _ => println!("race-index: {rows} hotels, binlog to index"),
    }
    let mut course = Course::new(work).await;
    let mut sides = Side::all(&course).await;
    Side::prepare(&mut sides, &course, 1 + ROUNDS).await;
    fixture::write_log(&course.world, rows).await;
    course.expect_the_table().await;

    println!(" warming up");
    let mut our_messages = None;
    for side in &mut sides {
        for _ in 0..side.warming_laps() {
            our_messages.get_or_insert(lap(side, &course, rows).await);
        }
        side.results.clear();
    }
    let limit = Limit::tuned(&course, our_messages.unwrap(), rows).await;

    let mut alone = Rounds::default();
    for round in 0..ROUNDS {
        println!(" round {}", round + 1);
        alone.push(limit.rate(&course).await);
        for side in Side::in_turn(&mut sides, round) {
            lap(side, &course, rows).await;
        }
    }
    report(&sides, &alone);
    course.close().await;
}

/// The clock runs from the end of the side's start-up until the server has the last row.
async fn lap(side: &mut Side, course: &Course, rows: u64) -> Vec<Message> {
    quiet().await;
    let mut lap = side.start(course).await;
    side.reading(course, &lap).await;
    let (started, meter) = (Instant::now(), Meter::start(&lap));
    let patience = Duration::from_secs(60) + Duration::from_millis(rows);
    fixture::soon(async || {
        assert!(started.elapsed() < patience, "{} has stalled", side.results.name);
        course.delivered(&lap.index).await >= rows
    })
    .await;
    side.results.rate.push(rows as f64 / started.elapsed().as_secs_f64());
    side.results.push_costs(meter, rows);
    side.stop(course, &mut lap).await;
    course.collect(&lap.index).await
}

fn report(sides: &[Side], alone: &Rounds) {
    println!(" the limit");
    alone.report("rate", "rows/s");
    single("its best round", alone.highest(), "rows/s");
    for results in sides.iter().map(|side| &side.results) {
        println!(" {}", results.name);
        results.rate.report("rate", "rows/s");
        results.rate.percent_of_best(alone).report("beside the limit", "%");
        if let Some(best) = results.rival(sides, |peer| &peer.rate, Rounds::best_of) {
            results.rate.times(&best).report("beside the best peer", "times");
        }
        results.report_costs(sides);
    }
}

impl Limit {
    async fn tuned(
        Course { world, queue, .. }: &Course,
        messages: Vec<Message>,
        rows: u64,
    ) -> Limit {
        let documents = (1..=rows).map(|id| (id, fixture::document(id)));
        match queue {
            Some(queue) => Limit::Publishing(Publishing::tuned(world, queue, messages).await),
            None => Limit::Indexing(Direct::of(world, documents).await),
        }
    }

    async fn rate(&self, Course { world, queue, .. }: &Course) -> f64 {
        match self {
            Limit::Publishing(publishing) => publishing.rate(world, queue.as_ref().unwrap()).await,
            Limit::Indexing(direct) => direct.rate(world).await,
        }
    }
}
