//! Watches with MONITOR which keys each script touches.

use std::collections::{BTreeSet, HashSet};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

const END: &str = "the end of the watch";

/// Watches one server.
pub struct Monitor {
    port: u16,
    reading: JoinHandle<Touched>,
}

#[derive(Default)]
struct Touched {
    declared: usize,
    undeclared: BTreeSet<String>,
}

impl Monitor {
    pub async fn start(port: u16) -> Monitor {
        let mut lines = BufReader::new(send(port, "MONITOR").await).lines();
        assert_eq!(lines.next_line().await.unwrap().unwrap(), "+OK");
        let reading = tokio::spawn(async move {
            let (mut touched, mut declared) = (Touched::default(), HashSet::new());
            loop {
                let line = lines.next_line().await.unwrap().unwrap();
                let (source, command) = line.split_once("] ").unwrap();
                let words = words(command);
                let verb = words[0].to_uppercase();
                if source.ends_with(" lua") {
                    for key in keys(&verb, &words[1..]) {
                        if declared.contains(*key) {
                            touched.declared += 1;
                        } else {
                            touched.undeclared.insert(format!("{verb} {key}"));
                        }
                    }
                } else if verb.starts_with("EVAL") {
                    let keys = &words[3..][..words[2].parse().unwrap()];
                    declared = keys.iter().map(ToString::to_string).collect();
                } else if words.last() == Some(&END) {
                    return touched;
                }
            }
        });
        Monitor { port, reading }
    }

    pub async fn assert_every_key_was_declared(self) {
        let _open = send(self.port, &format!("ECHO '{END}'")).await;
        let Touched { declared, undeclared } = self.reading.await.unwrap();
        assert!(declared > 0, "no script ran");
        let some = Vec::from_iter(undeclared.iter().take(20));
        assert!(some.is_empty(), "{} keys were not declared: {some:?}", undeclared.len());
    }
}

async fn send(port: u16, command: &str) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    stream.write_all(format!("{command}\r\n").as_bytes()).await.unwrap();
    stream
}

/// MONITOR quotes each word, and escapes the quotes inside it. The escapes are left as they are.
fn words(command: &str) -> Vec<&str> {
    let (mut words, mut start, mut bytes) = (Vec::new(), None, command.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match (byte, start) {
            (b'\\', _) => _ = bytes.next(),
            (b'"', None) => start = Some(at + 1),
            (b'"', Some(from)) => {
                words.push(&command[from..at]);
                start = None;
            }
            _ => {}
        }
    }
    words
}

fn keys<'a>(verb: &str, arguments: &'a [&'a str]) -> &'a [&'a str] {
    match verb {
        "TIME" | "INFO" | "PING" => &[],
        "DEL" | "UNLINK" | "EXISTS" | "MGET" => arguments,
        "RENAME" | "RENAMENX" | "COPY" => &arguments[..2],
        _ => &arguments[..1],
    }
}
