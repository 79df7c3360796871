//! Finding the config, `--help`, and completions.

use super::*;

#[tokio::test]
async fn the_option_names_the_config_before_the_variable_and_the_default() {
    let world = World::new().await;
    // The error of each file tells that it was the one that was read.
    for name in ["option", "variable", "rowrelay"] {
        let file = world.directory.path().join(format!("{name}.toml"));
        std::fs::write(file, format!("key_of_{name} = 1")).unwrap();
    }
    for (command, variable, naming) in [
        ("-c option.toml doctor", "variable.toml", "key_of_option"),
        ("dead-letters list -c option.toml", "variable.toml", "key_of_option"),
        ("run --config option.toml", "", "key_of_option"),
        ("status", "variable.toml", "key_of_variable"),
        ("status", "variable.toml\r", "key_of_variable"),
        ("status", "", "key_of_rowrelay"),
        ("migrate --print", "absent.toml", "cannot read absent.toml"),
    ] {
        let launch = world.rowrelay(&Vec::from_iter(command.split(' ')));
        let launch = launch.env("ROWRELAY_CONFIG", variable).env("ROWRELAY_LOG_FORMAT", "");
        launch.finish().await.expect_error(naming);
    }
}

/// What bash offers for the last word of this line.
async fn offers(world: &World, line: &str) -> Vec<String> {
    let script = r#"source completions.bash
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        [[ $(complete -p rowrelay) =~ -F\ ([a-z_]+) ]]
        "${BASH_REMATCH[1]}" rowrelay "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#;
    let arguments = Vec::from_iter(["-c", script, "bash"].into_iter().chain(line.split(' ')));
    let words = world.launch("/bin/bash", &arguments).finish().await.expect_code(0);
    words.split_whitespace().map(str::to_owned).collect()
}

#[tokio::test]
async fn bash_completes_every_command_and_help_lists_each_in_a_group() {
    let world = World::new().await;
    let script = bare(&world, &["completions", "bash"]).finish().await.expect_code(0);
    std::fs::write(world.directory.path().join("completions.bash"), script).unwrap();
    assert_eq!(offers(&world, "rowrelay dead-letters re").await, ["retry"]);
    assert_eq!(offers(&world, "rowrelay take-over --y").await, ["--yes"]);
    assert_eq!(offers(&world, "rowrelay run --role s").await, ["sinks"]);

    let help = bare(&world, &["--help"]).finish().await.expect_code(0);
    let groups = |command: &str| {
        let line = format!("\n  {command} ");
        let lists = help.split("\n\n").filter(|list| list.contains(&line));
        Vec::from_iter(lists.map(|list| list.lines().next().unwrap()))
    };
    assert_eq!(groups("init"), ["Set up and run:"]);
    assert_eq!(groups("status"), ["Inspect:"]);
    assert_eq!(groups("completions"), ["Other:"]);
    assert!(!help.contains("hotel"), "{help}");
    let mut unlisted = offers(&world, "rowrelay ").await;
    unlisted.retain(|word| !word.starts_with('-') && groups(word).len() != 1);
    assert_eq!(unlisted, ["sample-hotels", "help"]);
}
