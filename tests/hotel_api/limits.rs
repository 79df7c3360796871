//! Bodies with too many parts, and clients that stall.

use std::io::ErrorKind;
use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use url::Url;

use super::client::{Client, api_alone, assert_nothing_written, form, run_limited, send, with};
use crate::support::wait::until_eq;
use crate::support::world::World;

const HALF_A_HEADER: &str = "GET /hotel/list HTTP/1.1\r\nHost: local";
/// This only ends a test that has already failed.
const PATIENCE: Duration = Duration::from_secs(80);

fn half_a_body(path: &str, length: usize) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n\
         Content-Length: {length}\r\n\r\n{}",
        " ".repeat(length - 2)
    )
}

async fn stall(server: &Url, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.authority()).await.unwrap();
    stream.write_all(sent.as_bytes()).await.unwrap();
    stream
}

/// Returns what the server says before it closes the connection.
async fn last_words(mut stream: TcpStream) -> String {
    let mut said = String::new();
    let read = timeout(PATIENCE, stream.read_to_string(&mut said)).await;
    read.expect("the connection stayed open").unwrap();
    said
}

fn is_unanswered(stream: &TcpStream) -> bool {
    stream.try_read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

#[tokio::test]
async fn parsing_stops_at_the_first_value_too_many() {
    let (world, _process, api) = api_alone().await;
    // No body is ever closed, so a parser that read to the end would answer 400.
    for (path, start, element, count, naming) in [
        ("/hotel/batch", "[", r#"{"":0},"#, 590_000, "1000 items"),
        ("/hotel/batch", r#"[{"a":["#, "0,", 2_000_000, "65536 JSON values"),
        ("/hotel/batch", "{", r#""":[[[0]]],"#, 300_000, "65536 JSON values"),
        ("/hotel", r#"{"a":["#, "{},", 20_000, "1024 JSON values"),
        ("/hotel/list", r#"{"a":["#, "0,", 1023, "1024 JSON values"),
    ] {
        let request = api.request(Method::POST, path).header("content-type", "application/json");
        let body = format!("{start}{}", element.repeat(count));
        let detail = send(request.body(body)).await.problem(413, None);
        assert!(detail.contains(naming), "{detail}");
    }
    assert_nothing_written(&world).await;

    // The object, its 11 fields and the array are values too.
    api.post(with(form(), "a", vec![0; 1024 - 13])).await.expect(201);
    // serde_json's own reader would parse the text under this key, past any count.
    api.post(with(form(), "a", json!({ "$serde_json::private::RawValue": "[" }))).await.expect(201);
}

#[tokio::test]
async fn headers_past_the_limit_are_refused() {
    let (_world, _process, api) = api_alone().await;
    let padded = |bytes| api.request(Method::GET, "/hotel/list").header("a", "x".repeat(bytes));
    send(padded(60 << 10)).await.expect(200);
    send(padded(65 << 10)).await.expect(431);
}

#[tokio::test]
async fn stalled_bodies_hold_no_place_in_flight() {
    let world = World::new().await.with_hotels().await;
    // This common default leaves room for so many connections only once Rowrelay has raised it.
    let process = run_limited(&world, "-Sn 1024", "api");
    let api = Client::new(&world, &process).await;
    let mut stalled = Vec::new();
    for _ in 0..520 {
        stalled.push(stall(&api.base, &half_a_body("/hotel", 10)).await);
    }
    let hotel = api.post(with(form(), "id", 1)).await.expect(201);
    assert_eq!(api.get("/hotel/1").await.expect(200), hotel);
    assert!(stalled.iter().all(is_unanswered));
}

#[tokio::test]
async fn large_bodies_that_stall_give_up_their_memory() {
    let (_world, _process, api) = api_alone().await;
    let (mut stalled, sent) = (Vec::new(), half_a_body("/hotel/batch", 4 << 20));
    for _ in 0..30 {
        stalled.push(stall(&api.base, &sent).await);
    }
    let answers = stalled.into_iter().map(|stream| Box::pin(last_words(stream)));
    let (first, _, _still_open) = futures::future::select_all(answers).await;
    assert!(first.starts_with("HTTP/1.1 408") && first.contains("needed its memory"), "{first}");

    let batch = json!([with(form(), "padding", "x".repeat(4_000_000))]);
    api.call(Method::POST, "/hotel/batch", batch).await.expect(201);
}

#[tokio::test]
async fn a_client_that_stalls_at_any_step_is_disconnected() {
    let (_world, _process, api) = api_alone().await;
    let after = async |sent: &str| last_words(stall(&api.base, sent).await).await;
    let never_reading = async {
        let requests = "GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(1000);
        let mut stream = stall(&api.base, "").await;
        while stream.write_all(requests.as_bytes()).await.is_ok() {}
    };
    let body = half_a_body("/hotel", 10);
    let (silent, header, body, idle, unread) = tokio::join!(
        after(""),
        after(HALF_A_HEADER),
        after(&body),
        after("GET /hotel/list HTTP/1.1\r\nHost: localhost\r\n\r\n"),
        timeout(PATIENCE, never_reading),
    );
    assert_eq!([silent, header], ["", ""]);
    assert!(body.starts_with("HTTP/1.1 408") && body.contains("nothing was written"), "{body}");
    assert!(idle.starts_with("HTTP/1.1 200"), "{idle}");
    unread.expect("the connection stayed open");
}

#[tokio::test]
async fn stalled_connections_leave_files_for_the_engine_and_room_for_clients() {
    const FILES: usize = 256;
    let world = World::new().await.with_hotels().await;
    let process = run_limited(&world, &format!("-n {FILES}"), "api,relay,console");
    let api = Client::new(&world, &process).await;
    let console = process.logged("console listening").await;
    let console = format!("http://{}", console.rsplit_once("address=").unwrap().1);
    let console: Url = console.parse().unwrap();

    let (mut stalled, body) = (Vec::new(), half_a_body("/hotel", 10));
    for _ in 0..110 {
        stalled.push(stall(&console, HALF_A_HEADER).await);
        stalled.push(stall(&api.base, &body).await);
        stalled.push(stall(&api.base, HALF_A_HEADER).await);
    }
    let create = api.request(Method::POST, "/hotel").json(&form());
    send(create.timeout(PATIENCE)).await.expect(201);
    send(world.http.get(console.join("/readyz").unwrap())).await.expect(200);
    assert!(is_unanswered(&stalled[329]), "the clients were served only after a time-out");

    let open = std::fs::read_dir(format!("/proc/{}/fd", process.id())).unwrap().count();
    assert!(open <= FILES / 2, "{open} files are open");
    until_eq("the hotel is relayed", 0, async || world.outbox_rows().await).await;
    assert!(!process.log().contains("Too many open files"));
}
