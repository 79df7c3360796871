//! The units' commands, with the variables and credentials that systemd would give them.

use super::*;

const CREDENTIALS: &str = "/run/credentials";

fn settings<'a>(unit: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    unit.lines().filter_map(move |line| line.strip_prefix(key)?.strip_prefix('='))
}

/// The unit's command, on a host that was set up as the manual says.
fn launch(world: &World, name: &str) -> Launch {
    let (unit, root) = (source(&format!("deploy/systemd/{name}")), Root::new(world, name));
    let manual = source("docs/deploying.md");
    let config = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    root.write("/etc/rowrelay/rowrelay.toml", &isolated(world, config));
    for credential in settings(&unit, "LoadCredential") {
        let (id, file) = credential.split_once(":/etc/rowrelay/secrets/").unwrap();
        root.write(&format!("{CREDENTIALS}/{id}"), &secret(world, file));
    }
    let command = settings(&unit, "ExecStart").next().unwrap();
    let arguments = command.strip_prefix("/usr/local/bin/rowrelay ").unwrap();
    let launch = bare(world, &Vec::from_iter(arguments.split(' ')));
    settings(&unit, "Environment").fold(launch, |launch, assignment| {
        let (name, value) = assignment.split_once('=').unwrap();
        launch.env(name, root.resolve(&value.replace("%d", CREDENTIALS)))
    })
}

#[tokio::test]
async fn the_units_migrate_and_run_the_manuals_config() {
    let world = shop().await;
    let unit = source("deploy/systemd/rowrelay.service");
    for key in ["Wants", "After"] {
        assert!(settings(&unit, key).any(|units| units.contains("rowrelay-migrate.service")));
    }
    launch(&world, "rowrelay-migrate.service").finish().await.expect_code(0);
    let (process, console) = serve(launch(&world, "rowrelay.service")).await;
    works_and_stops(&world, process, &console).await;
}
