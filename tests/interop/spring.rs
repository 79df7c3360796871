//! A real Spring listener whose parameter is a `Long`.

use crate::peer::Peer;
use crate::remote::BRIEF;
use crate::subscriber;
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;

const FORMATS: [&str; 2] = ["id", "java-long"];
/// Small ones would be an `Integer` to Jackson, and the largest do not survive a double.
const IDS: [i64; 5] = [i64::MIN, -1, 7, 1 << 31, i64::MAX];

#[tokio::test]
async fn a_listener_of_spring_boot_2_gets_ids_in_both_formats() {
    gets_ids("2.3.10.RELEASE").await;
}

#[tokio::test]
async fn a_listener_of_spring_boot_3_gets_ids_in_both_formats() {
    gets_ids("3.5.16").await;
}

async fn gets_ids(version: &str) {
    let (peer, world) = (Peer::install("spring", version).await, World::new().await);
    world.sql("CREATE TABLE hotels (id BIGINT PRIMARY KEY)").await;
    let rowrelay = subscriber::start(&world, r"{name}\.hotels", 1, &FORMATS).await;
    let broker = world.url(Server::Rabbitmq);
    let settings = [
        format!("--name={}", world.name),
        "--spring.rabbitmq.host=127.0.0.1".to_owned(),
        format!("--spring.rabbitmq.port={}", broker.port().unwrap()),
        format!("--spring.rabbitmq.username={}", broker.username()),
        format!("--spring.rabbitmq.password={}", broker.password().unwrap()),
    ];
    let class_path = peer.class_path();
    let mut arguments = vec!["-cp", &class_path, BRIEF, "Listener"];
    arguments.extend(settings.iter().map(String::as_str));
    let listener = world.launch(peer.home.join("java"), &arguments).spawn();

    for id in IDS {
        world.sql(&format!("INSERT INTO hotels VALUES ({id})")).await;
    }
    world.sql("DELETE FROM hotels WHERE id = 7").await;
    let mut wanted = [&IDS[..], &[7]].concat();
    wanted.sort_unstable();
    for format in FORMATS {
        until_eq("the listener has each id", wanted.clone(), async || {
            let (log, start) = (listener.log(), format!("{format} gave "));
            let mut heard: Vec<i64> =
                log.lines().filter_map(|line| line.strip_prefix(&start)?.parse().ok()).collect();
            heard.sort_unstable();
            heard
        })
        .await;
    }

    // The manual names these symptoms: with the other format, a listener gets the body's first byte.
    rowrelay.kill();
    world.edit_config(|config| {
        config["subscription"][0]["format"] = FORMATS[1].into();
        config["subscription"][1]["format"] = FORMATS[0].into();
    });
    let rowrelay = world.run();
    world.sql("INSERT INTO hotels VALUES (36935)").await;
    listener.logged("java-long gave 51").await;
    listener.logged("id gave -84").await;
    listener.kill();
    subscriber::finish(&world, rowrelay, &FORMATS).await;
}
