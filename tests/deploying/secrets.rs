//! The `_FILE` form of the secret variables.

use super::*;

const VARIABLES: [&str; 7] = [
    "DATABASE_URL",
    "AMQP_URL",
    "ELASTICSEARCH_URL",
    "ELASTICSEARCH_API_KEY",
    "REDIS_URL",
    "ROWRELAY_TOKEN",
    "ROWRELAY_CANAL_PASSWORD",
];

#[tokio::test]
async fn a_file_is_read_as_people_save_it_and_overrides_the_config() {
    let world = World::new().await;
    let mut elsewhere = world.url(Server::Mysql);
    elsewhere.set_path("no_such_database");
    world.write_config(&format!("database_url = '{elsewhere}'"));
    let url = world.url(Server::Mysql);
    let powershell = format!("\u{feff}{url}\r\n");
    for content in [
        url.to_string().into_bytes(),
        format!("{url}\n").into_bytes(),
        format!("\n {url} \r\n\r\n").into_bytes(),
        powershell.clone().into_bytes(),
        powershell.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        std::fs::write(world.directory.path().join("my url"), content).unwrap();
        let migrate = bare(&world, &["migrate"]).env("DATABASE_URL_FILE", "my url\r");
        let report = migrate.finish().await.expect_code(0);
        assert!(report.contains(&world.fill("database `{name}` is up to date")), "{report}");
    }
    world.rowrelay(&["migrate"]).env("DATABASE_URL_FILE", "").finish().await.expect_code(0);
}

#[tokio::test]
async fn a_file_that_cannot_be_used_is_an_error_that_shows_no_secret() {
    let world = World::new().await;
    let refused = async |launch: Launch, naming: &str| {
        let finished = launch.finish().await;
        assert!(!finished.stderr.contains("hunter2"), "{}", finished.stderr);
        finished.expect_error(naming);
    };
    for name in VARIABLES {
        let (variable, file) = (format!("{name}_FILE"), world.directory.path().join("secret"));
        let command = |path| bare(&world, &["migrate", "--print"]).env(&variable, path);
        // The secret itself has been put in the place of its path.
        refused(command("hunter2"), &format!("{variable} names: No such file")).await;
        for (content, naming) in [
            (b" \n".to_vec(), "names is empty"),
            (b"hunter2\nhunter2\n".to_vec(), "on one line"),
            (format!("export {name}=hunter2\n").into_bytes(), "only the value"),
            (b"hunter2\xe9".to_vec(), "save it as UTF-8"),
        ] {
            std::fs::write(&file, content).unwrap();
            refused(command("secret"), naming).await;
        }
        std::fs::write(&file, "hunter2").unwrap();
        let both = format!("both {name} and {variable} are set");
        refused(command("secret").env(name, "hunter2"), &both).await;
    }
}
