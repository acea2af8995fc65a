//! `--help`: its examples work, and its flags are those of the command reference.

use std::{collections::BTreeSet, fs, os::unix::fs::symlink};

use moorline_sandbox::testing::Program;

use crate::support::{Desk, Down, MOORLINE, example, widget, widget_crd};

/// Each command that the help shows, under a name such as `moorline sandbox up`.
fn commands() -> Vec<(String, clap::Command)> {
    fn below(name: String, command: &clap::Command) -> Vec<(String, clap::Command)> {
        let visible = command.get_subcommands().filter(|command| !command.is_hide_set());
        let mut all: Vec<_> =
            visible.flat_map(|command| below(format!("{name} {}", command.get_name()), command)).collect();
        all.push((name, command.clone()));
        all
    }
    below("moorline".to_owned(), &moorline::command())
}

/// The lines of shell under the heading `Examples:`, without their comments.
fn examples(command: &clap::Command) -> Vec<String> {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let lines = help.lines().skip_while(|line| !line.starts_with("Example")).skip(1);
    let lines = lines.take_while(|line| !line.is_empty());
    lines.map(|line| line.split('#').next().unwrap().trim().to_owned()).collect()
}

#[test]
fn every_help_has_examples_and_all_of_them_parse() {
    for (name, command) in commands() {
        let examples = examples(&command);
        assert!(examples.iter().any(|line| line.contains(&name)), "{name} has no example of itself");
        for line in &examples {
            for (start, _) in line.match_indices("moorline ") {
                let words = line[start..].split([')', '>', '|']).next().unwrap().split_whitespace();
                moorline::command()
                    .try_get_matches_from(words)
                    .unwrap_or_else(|error| panic!("{line}: {error}"));
            }
        }
    }
}

#[test]
fn the_first_example_of_every_help_runs() {
    /// They never end, and listen on fixed ports. Their own tests run them.
    const SERVICES: [&str; 2] = ["moorline sync", "moorline stack run"];
    /// These lead, each making the state that the next needs. Every other command follows, and then `down`.
    const ORDER: [&str; 3] = ["moorline sandbox up", "moorline apply", "moorline diff"];

    let mut desk = Desk::offline();
    desk.kubeconfig = desk.path(".sandbox/sandbox.kubeconfig");
    let _down = Down(&desk);
    desk.install(Program::Kubectl);
    symlink(MOORLINE, desk.path(".bin/moorline")).unwrap();
    symlink(example(""), desk.path("examples")).unwrap();
    for name in ["stack.yaml", "claim.yaml", "templates/site.yaml.j2"] {
        desk.write(name, &fs::read_to_string(example(&format!("stack/{name}"))).unwrap());
    }
    desk.write("deploy/app.yaml", &[widget_crd("example.com", "v1"), widget("example.com", "up")].concat());

    let mut commands = commands();
    commands.retain(|(name, _)| !SERVICES.contains(&name.as_str()));
    commands.sort_by_key(|(name, _)| {
        (name.ends_with(" down"), ORDER.iter().position(|first| first == name).unwrap_or(ORDER.len()))
    });
    let mut done = BTreeSet::new();
    for line in commands.iter().map(|(_, command)| examples(command).remove(0)) {
        if done.insert(line.clone()) {
            println!("$ {line}");
            let mut shell = desk.program("/bin/bash");
            shell.env("PATH", desk.path(".bin")).env("KUBECACHEDIR", desk.path(".kube")).args(["-c", &line]);
            // `export` and `source` hide the exit code of what they are given.
            desk.spawn(&mut shell).finish().exits(0).omits("error: ");
        }
    }
}

#[test]
fn the_command_reference_has_every_flag_and_no_other() {
    let commands = commands();
    let arguments = commands.iter().flat_map(|(_, command)| command.get_arguments());
    let mut shown: BTreeSet<_> =
        arguments.filter(|argument| !argument.is_hide_set()).filter_map(clap::Arg::get_long).collect();
    shown.extend(["help", "version"]);

    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/commands.md")).unwrap();
    let words = page.split(|character: char| !character.is_ascii_alphanumeric() && character != '-');
    let documented: BTreeSet<_> = words
        .filter_map(|word| word.strip_prefix("--"))
        .filter(|name| name.starts_with(char::is_alphabetic))
        .collect();
    let odd: Vec<_> = shown.symmetric_difference(&documented).collect();
    assert!(odd.is_empty(), "in only one of --help and docs/commands.md: {odd:?}");
}
