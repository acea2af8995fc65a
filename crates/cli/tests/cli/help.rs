//! The examples of `--help` and the README work, and the flags are those of the command reference.

use std::{collections::BTreeSet, fs, os::unix::fs::symlink};

use moorline_sandbox::testing::Program;

use crate::support::{Desk, Down, MOORLINE, Ran, example, widget, widget_crd};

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

fn page(name: &str) -> String {
    fs::read_to_string(format!("{}/../../{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A checkout with `moorline` installed, whose cluster is the one that `sandbox up` starts.
fn checkout() -> Desk {
    let mut desk = Desk::offline();
    desk.kubeconfig = desk.path(".sandbox/sandbox.kubeconfig");
    desk.install(Program::Kubectl);
    symlink(MOORLINE, desk.path(".bin/moorline")).unwrap();
    symlink(example(""), desk.path("examples")).unwrap();
    desk
}

fn shell(desk: &Desk, line: &str) -> Ran {
    let mut bash = desk.program("/bin/bash");
    bash.env("PATH", desk.path(".bin")).env("KUBECACHEDIR", desk.path(".kube")).args(["-c", line]);
    desk.spawn(&mut bash).finish()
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

    let desk = checkout();
    let _down = Down(&desk);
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
            // `export` and `source` hide the exit code of what they are given.
            shell(&desk, &line).exits(0).omits("error: ");
        }
    }
}

#[test]
fn the_first_apply_of_the_readme_goes_as_it_says() {
    let desk = checkout();
    let _down = Down(&desk);
    let readme = page("README.md");
    let block = readme.lines().skip_while(|line| !line.starts_with("cargo install")).skip(1);
    let codes: Vec<_> = block.take_while(|line| *line != "```").map(|line| shell(&desk, line).code).collect();
    assert_eq!(codes, [0, 1, 0, 0, 3, 0, 0].map(Some));
}

#[test]
fn the_command_reference_has_every_flag_and_no_other() {
    let commands = commands();
    let arguments = commands.iter().flat_map(|(_, command)| command.get_arguments());
    let mut shown: BTreeSet<_> =
        arguments.filter(|argument| !argument.is_hide_set()).filter_map(clap::Arg::get_long).collect();
    shown.extend(["help", "version"]);

    let page = page("docs/commands.md");
    let words = page.split(|character: char| !character.is_ascii_alphanumeric() && character != '-');
    let documented: BTreeSet<_> = words
        .filter_map(|word| word.strip_prefix("--"))
        .filter(|name| name.starts_with(char::is_alphabetic))
        .collect();
    let odd: Vec<_> = shown.symmetric_difference(&documented).collect();
    assert!(odd.is_empty(), "in only one of --help and docs/commands.md: {odd:?}");
}
