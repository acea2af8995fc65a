//! How git is told to run ssh: it never prompts, and it checks the host's key.

use std::{env, path::Path};

use crate::Ssh;

const STRICT: &str = "-o BatchMode=yes -o StrictHostKeyChecking=yes -o ConnectTimeout=30 -o ControlMaster=no";

/// The value of `GIT_SSH_COMMAND` for the daemon's own identity. It builds on the operator's, if there is one.
pub(crate) fn command(files: &Ssh) -> String {
    let program = env::var("GIT_SSH_COMMAND").ok().filter(|command| !command.is_empty());
    let mut command = format!("{} {STRICT}", program.as_deref().unwrap_or("ssh"));
    if let Some(key) = &files.key {
        command += &format!(" -o IdentitiesOnly=yes -o {}", option("IdentityFile", key));
    }
    command + &known_hosts(files.known_hosts.as_deref())
}

/// The value of `GIT_SSH_COMMAND` for a team's own keys: those in `config`, and none of the daemon's.
pub(crate) fn command_with_config(config: &Path, hosts: Option<&Path>) -> String {
    let config = for_shell(&config.to_string_lossy());
    format!("ssh -F {config} {STRICT} -o IdentitiesOnly=yes -o IdentityAgent=none{}", known_hosts(hosts))
}

fn known_hosts(file: Option<&Path>) -> String {
    file.map(|file| format!(" -o {}", option("UserKnownHostsFile", file))).unwrap_or_default()
}

fn option(name: &str, file: &Path) -> String {
    for_shell(&format!("{name}={}", for_config(file)))
}

/// A path as ssh's configuration spells it. It is absolute, since git runs in many directories.
pub(crate) fn for_config(file: &Path) -> String {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    format!("\"{}\"", file.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}

fn for_shell(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_reaches_ssh_as_one_word() {
        let script = format!("printf '%s|' {}", option("IdentityFile", Path::new("/it's $HOME/100% \"k\"")));
        let printed = std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout;
        assert_eq!(String::from_utf8(printed).unwrap(), r#"IdentityFile="/it's $HOME/100%% \"k\""|"#);
    }
}
