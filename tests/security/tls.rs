use sqlx::{Connection, MySqlConnection};
use url::Url;

use super::certificates::Authority;
use super::terminator::terminate;
use crate::support::items::Outbox::{KeyOnly, Nothing};
use crate::support::private_mysql::PrivateMysql;
use crate::support::process::Launch;
use crate::support::servers::Server;
use crate::support::wait::until_eq;
use crate::support::world::World;

const PASSWORD: &str = "hunter2,secret";

fn with_login(mut url: Url, user: &str, password: &str) -> Url {
    url.set_username(user).and(url.set_password(Some(password))).unwrap();
    url
}

async fn faults(doctor: Launch) -> Vec<String> {
    let finished = doctor.finish().await;
    assert!(!(finished.stdout.clone() + &finished.stderr).contains("hunter2"));
    let report = finished.json();
    let faults = report["checks"].as_array().unwrap().iter().filter(|check| check["ok"] == false);
    faults.map(|check| check["detail"].to_string()).collect()
}

#[tokio::test]
async fn all_four_servers_are_reached_with_the_right_ca_and_passwords_only() {
    let world = World::new().await.with_items_and("[table.cache]\nprefix = '{name}-row'").await;
    let (name, ours, other) = (&world.name, Authority::new(), Authority::new());
    world
        .sql(&format!(
            "CREATE USER {name} IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON {name}.* TO {name}"
        ))
        .await;
    // Once MySQL has cached the password it no longer asks for it, which it only does over its own TLS.
    let direct = with_login(world.url(Server::Mysql), name, PASSWORD);
    MySqlConnection::connect(direct.as_str()).await.unwrap().close().await.unwrap();
    let mut redis = redis::Client::open(world.url(Server::Redis).as_str()).unwrap();
    let user = ["SETUSER", name, "on", &format!(">{PASSWORD}"), &format!("~{name}*"), "+@all"];
    redis::cmd("ACL").arg(&user).exec(&mut redis).unwrap();

    let mut urls = Vec::new();
    for server in Server::ALL {
        let url = terminate(server, world.url(server), ours.acceptor()).await;
        urls.push(match server {
            Server::Mysql | Server::Redis => (server, with_login(url, name, PASSWORD)),
            Server::Search => (server, with_login(url, "id", "key")),
            Server::Rabbitmq => (server, url),
        });
    }
    let launch = |arguments: &[&str]| {
        urls.iter().fold(world.rowrelay(arguments), |launch, (server, url)| {
            launch.env(server.variable(), url)
        })
    };
    world.edit_config(|config| drop(config.insert("ca_file".into(), ours.file().into())));
    let doctor = || launch(&["doctor", "--json"]);
    assert_eq!(faults(doctor()).await, [""; 0]);

    let rowrelay = launch(&["run"]).spawn();
    world.commit(&KeyOnly.put(1, "secure")).await;
    world.items_agree().await;
    let label = redis::Cmd::hget(format!("{name}-row:1"), "label");
    until_eq("Redis has the row", Some("secure".to_owned()), async || {
        label.query(&mut redis).unwrap()
    })
    .await;
    rowrelay.kill();

    let untrusted = faults(doctor().env("ROWRELAY_CA_FILE", other.file())).await;
    assert_eq!(
        untrusted.iter().filter(|fault| fault.contains("certificate")).count(),
        4,
        "{untrusted:?}"
    );

    let wrong = urls.iter().fold(doctor(), |doctor, (server, url)| {
        doctor.env(server.variable(), with_login(url.clone(), "nobody", "hunter2-wrong"))
    });
    assert_eq!(faults(wrong).await.len(), 4);

    for (key, wanted) in [("aWQ6a2V5", 0), ("id:key", 0), ("hunter2", 1)] {
        assert_eq!(faults(doctor().env("ELASTICSEARCH_API_KEY", key)).await.len(), wanted, "{key}");
    }

    // The server's own certificate is not from our CA, so only the URL can allow it.
    assert_eq!(faults(doctor().env("DATABASE_URL", &direct)).await.len(), 1);
    assert_eq!(
        faults(doctor().env("DATABASE_URL", format!("{direct}?ssl-mode=required"))).await,
        [""; 0]
    );

    redis::cmd("ACL").arg(&["DELUSER", name]).exec(&mut redis).unwrap();
    world.sql("DROP USER {name}").await;
}

#[tokio::test]
async fn the_binlog_is_read_with_the_client_certificate_of_the_url() {
    let authority = Authority::new();
    let (ca, [certificate, key]) = (authority.file(), authority.identity());
    let mut world = World::new().await;
    let options = ["--ssl-ca", &ca, "--ssl-cert", &certificate, "--ssl-key", &key];
    world.use_private_mysql(PrivateMysql::start(&options).await).await;
    let world = world.with_items().await;
    world.edit_config(|config| {
        config["table"][0].as_table_mut().unwrap().insert("capture".into(), "binlog".into());
    });
    world.sql("CREATE USER certified REQUIRE X509; GRANT ALL ON *.* TO certified").await;
    let mut url = world.url(Server::Mysql);
    url.set_username("certified").unwrap();
    let refused = faults(world.rowrelay(&["doctor", "--json"]).env("DATABASE_URL", &url)).await;
    assert!(refused[0].contains("Access denied"), "{refused:?}");

    let url = format!("{url}?ssl-cert={certificate}&ssl-key={key}");
    let rowrelay =
        world.rowrelay(&["run"]).env("DATABASE_URL", url).env("ROWRELAY_CA_FILE", ca).spawn();
    let attempt = rowrelay.logged(" the binlog").await;
    assert!(attempt.contains("reading the binlog"), "{attempt}");
    world.commit(&Nothing.put(1, "certified")).await;
    world.item_shows(1, Some("certified")).await;
}

#[tokio::test]
async fn one_servers_ca_changes_nothing_for_the_others() {
    let (world, authority) = (World::new().await.with_items().await, Authority::new());
    let search = terminate(Server::Search, world.url(Server::Search), authority.acceptor()).await;
    let doctor = || {
        world
            .rowrelay(&["doctor"])
            .env("ELASTICSEARCH_URL", with_login(search.clone(), "id", "key"))
    };
    let report = doctor().finish().await.expect_code(1);
    assert!(report.contains("set `elasticsearch_ca_file`"), "{report}");
    world.edit_config(|config| {
        drop(config.insert("elasticsearch_ca_file".into(), authority.file().into()))
    });
    doctor().finish().await.expect_code(0);
}
