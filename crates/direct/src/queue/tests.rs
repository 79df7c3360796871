use tokio::time::sleep;

use super::*;

const LIMIT: Duration = Duration::from_millis(200);

async fn send(queue: &Queue, bodies: &[&str]) -> Confirmation {
    let bodies: Vec<_> = bodies.iter().map(|body| Bytes::from(body.to_string())).collect();
    queue.send(&bodies, &[]).await.unwrap()
}

async fn take(inbox: &Subscription) -> Batch {
    inbox.batches().next().await.unwrap().unwrap()
}

#[tokio::test]
async fn a_send_waits_for_a_consumer_and_is_confirmed_by_its_acknowledgement() {
    let queue = Queue::new(LIMIT);
    let mut confirmation = send(&queue, &["a", "b"]).await;
    let inbox = queue.subscribe();
    let batch = take(&inbox).await;
    assert_eq!(batch.bodies, ["a", "b"]);
    assert!(batch.receipt.is_urgent());
    assert!((&mut confirmation).now_or_never().is_none());

    inbox.acknowledge(batch.receipt).await.unwrap();
    assert_eq!(confirmation.await.unwrap(), Fact::Confirmed);
}

#[tokio::test]
async fn a_waiting_consumer_is_woken_by_a_send() {
    let queue = Queue::new(LIMIT);
    let inbox = queue.clone().subscribe();
    let waiting = tokio::spawn(async move { take(&inbox).await.bodies });
    tokio::task::yield_now().await;
    let _confirmation = send(&queue, &["a"]).await;
    assert_eq!(waiting.await.unwrap(), ["a"]);
}

#[tokio::test]
async fn the_next_consumer_gets_what_a_dropped_one_had_not_acknowledged() {
    let queue = Queue::new(LIMIT);
    let first = queue.clone().subscribe();
    let _applied = send(&queue, &["a"]).await;
    let receipt = take(&first).await.receipt;
    let _held = send(&queue, &["b"]).await;
    take(&first).await;
    first.acknowledge(receipt).await.unwrap();
    let mut stale = first.batches();
    drop(first);

    assert!(stale.next().await.unwrap().is_err());
    assert_eq!(take(&queue.subscribe()).await.bodies, ["b"]);
}

#[tokio::test]
async fn messages_are_dropped_when_the_sink_is_silent_or_the_sender_gives_up() {
    let queue = Queue::new(LIMIT);
    assert_eq!(send(&queue, &["silent"]).await.await.unwrap(), Fact::Silent);
    drop(send(&queue, &["abandoned"]).await);

    let _confirmation = send(&queue, &["a"]).await;
    assert_eq!(take(&queue.subscribe()).await.bodies, ["a"]);
}

#[tokio::test]
async fn a_slow_sink_that_makes_progress_is_not_silent() {
    let (queue, large) = (Queue::new(LIMIT), "x".repeat(600_000));
    let confirmation = send(&queue, &[large.as_str(); 4]).await;
    let inbox = queue.subscribe();
    let consume = async {
        for _ in 0..4 {
            let batch = take(&inbox).await;
            assert_eq!(batch.bodies.len(), 1);
            sleep(LIMIT / 2).await;
            inbox.acknowledge(batch.receipt).await.unwrap();
        }
    };
    // The consumer is polled first, so a stall of the whole test does not look like silence.
    let ((), fact) = futures::future::join(consume, confirmation).await;
    assert_eq!(fact.unwrap(), Fact::Confirmed);
}
