//! Waits until every process is back at its post, so that none hides behind its twin, and no late
//! duplicate is still on its way.

use super::faults;
use super::layout::{Role, Transport};
use super::plant::Plant;
use crate::support::servers::servers;
use crate::support::wait::{eventually, until_eq};

pub async fn wait(plant: &Plant) {
    let world = &plant.world;
    for (&who, process) in &plant.processes {
        let mut process = process.lock().await;
        if let Some(process) = faults::running(who, &mut process).filter(|_| who.0 == Role::Api) {
            let line = process.logged("console listening").await;
            let probe = format!("http://{}/readyz", line.rsplit_once("address=").unwrap().1);
            let status = async || world.http.get(&probe).send().await.unwrap().status().as_u16();
            until_eq("the console is ready", 200, status).await;
        }
    }
    world.outbox_drains().await;
    let standbys = "SELECT COUNT(*)
        FROM /*!80000 performance_schema.processlist */ /*M! information_schema.processlist */
        WHERE db = '{name}' AND state = 'User lock'";
    until_eq(
        "the relay, the reader, the supervisor, the destination, the API and the console have standbys",
        6,
        async || world.number(standbys).await,
    )
    .await;
    match plant.transport {
        Transport::Rabbitmq => queues_are_idle(plant).await,
        Transport::Direct => binlog_is_read(plant).await,
    }
}

async fn queues_are_idle(plant: &Plant) {
    // Only this way does RabbitMQ count the messages that consumers hold, and consumers in reserve.
    let sinks = plant.transport.sinks().iter();
    let idle = Vec::from_iter(sinks.map(|sink| format!("{}\t0\t2", plant.world.queue_name(sink))));
    eventually("each queue is empty and has both consumers", async || {
        let queues =
            servers(&["rabbitmqctl", "list_queues", "name", "messages", "consumers"]).await;
        let all_idle = idle.iter().all(|idle| queues.lines().any(|line| line == idle));
        if all_idle { Ok(()) } else { Err(queues) }
    })
    .await;
}

/// By then each store has applied the last batch, or is on record as owed a reconcile.
async fn binlog_is_read(plant: &Plant) {
    plant.world.sql("UPDATE rowrelay_checkpoint SET called = called + 1").await;
    let answered = "SELECT answered >= called FROM rowrelay_checkpoint";
    until_eq("the reader has reached the end", 1, async || plant.world.number(answered).await)
        .await;
}
