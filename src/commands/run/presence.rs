//! What a process tells `status` of itself: that its roles are there, and whether it gets time to run.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use futures::future::join_all;
use rowrelay_mysql::{Database, Lease};
use rowrelay_runtime::keep_trying;
use rowrelay_state::activity::{Activities, Activity};
use tokio_util::sync::CancellationToken;

use crate::roles::Role;

const BEAT: Duration = Duration::from_millis(250);
/// A process is starved if so many beats in the window were this late. One alone may be a debugger, or a snapshot of its machine.
const STALLS: usize = 3;
const STALL: Duration = Duration::from_secs(1);
const WINDOW: Duration = Duration::from_secs(15);

pub async fn show(database: Database, roles: Vec<Role>, shutdown: CancellationToken) {
    let (activities, database, shutdown) =
        (Activities::new(database.clone()), &database, &shutdown);
    let pulses = Vec::from_iter(roles.iter().map(|role| activities.of(role.hop(), Role::PULSE)));
    // The other roles have a leader, whose lease shows them.
    let leaderless = roles.iter().copied().filter(|role| matches!(role, Role::Api | Role::Console));
    let mut attending = Vec::new();
    for role in leaderless {
        let activity = activities.of(role.hop(), "serve");
        attending.push(async move {
            activity.ready("serving");
            keep_trying("showing that it runs", shutdown, || Lease::attend(database, role.hop()))
                .await
        });
    }
    let both = async { tokio::join!(join_all(attending), watch_pulse(&pulses)) };
    shutdown.run_until_cancelled(both).await;
}

async fn watch_pulse(pulses: &[Activity]) {
    let mut stalls = VecDeque::<Instant>::new();
    loop {
        let before = Instant::now();
        // It is timed on a thread of its own, since a runtime that is busy is not starved.
        let beat = tokio::task::spawn_blocking(move || {
            std::thread::sleep(BEAT);
            before.elapsed()
        });
        if beat.await.is_ok_and(|took| took >= STALL) {
            stalls.push_back(Instant::now());
        }
        stalls.retain(|at| at.elapsed() < WINDOW);
        for pulse in pulses {
            match stalls.len() >= STALLS {
                true => _ = pulse.failed(&starved()),
                false => pulse.succeeded(),
            }
        }
    }
}

fn starved() -> anyhow::Error {
    anyhow!(
        "its process, {}, keeps being stopped for over a second. Look for a limit on its processor \
         time, for swapping, or for an overloaded machine",
        std::process::id()
    )
}
