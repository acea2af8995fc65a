//! A team's own ssh keys for remote bases, from the Secret that its Waybill names.
//!
//! kube-applier edits kustomizations so that a `# kube-applier: key_NAME` comment picks a key. Here the
//! comment becomes a rule for git, and the files stay as they were committed.

use std::{
    collections::BTreeMap,
    fmt::Write as _,
    fs,
    io::{self, Write as _},
    path::Path,
    sync::LazyLock,
};

use kube::Client;
use moorline_render::KUSTOMIZATION_FILES;
use regex::Regex;
use tempfile::{NamedTempFile, TempDir};

use super::Waybill;
use crate::{
    Ssh,
    source::{Snapshot, WorkDir},
    ssh,
    status::Fault,
};

/// A build refuses a larger file, so its comments cannot matter.
const LARGEST_KUSTOMIZATION: u64 = 64 << 20;

/// The comment, and on the next line the base's user, host, and the rest as far as the repository's name.
static MARKED_BASE: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?m)^[ \t]*#[ \t]*kube-applier:[ \t]*key_([0-9A-Za-z_]+)[ \t]*\r?\n",
        r#"[ \t]*-[ \t]*["']?ssh://([0-9A-Za-z_.-]+@)?([0-9A-Za-z][0-9A-Za-z.-]*)([:/][^\s"'?]*)"#,
    ))
});

/// The keys on disk, for as long as this exists.
pub(crate) struct Keys {
    _directory: TempDir,
    /// What makes git and ssh use them.
    pub(crate) environment: Vec<(String, String)>,
}

/// A remote base, and the key that its comment asks for.
#[derive(Debug, PartialEq, Eq)]
struct Marked {
    key: String,
    user: String,
    host: String,
    repository: String,
}

impl Keys {
    /// `None` if the Waybill names no Secret.
    pub(crate) async fn of(
        client: Client,
        work_dir: &WorkDir,
        own: &Ssh,
        waybill: &Waybill,
        snapshot: &Snapshot,
        path: &Path,
    ) -> Result<Option<Self>, Fault> {
        let Some(reference) = &waybill.spec.git_ssh_secret_ref else { return Ok(None) };
        let fault = |fault: &str| waybill.fault_of("ssh", reference, fault);
        let items = waybill.read_secret(client, "ssh", reference).await?;
        if !items.keys().any(|name| key_name(name).is_some()) {
            return Err(fault("has no item named key_NAME"));
        }
        let is_kustomization = |file: &&Path| KUSTOMIZATION_FILES.iter().any(|name| file.ends_with(name));
        let texts = snapshot
            .files(path)
            .filter(is_kustomization)
            .map(|file| snapshot.root().join(file))
            .filter(|file| file.metadata().is_ok_and(|it| it.len() <= LARGEST_KUSTOMIZATION))
            .flat_map(fs::read);
        let bases: Vec<_> = texts.flat_map(|bytes| marked(&String::from_utf8_lossy(&bytes))).collect();
        if let Some(base) = bases.iter().find(|base| !items.contains_key(&format!("key_{}", base.key))) {
            return Err(fault(&format!("has no item key_{}, which a kustomization asks for", base.key)));
        }
        let keys = Self::write(work_dir, own, &items, &bases);
        keys.map(Some).map_err(|error| fault(&format!("cannot be written to disk: {error}")))
    }

    fn write(
        work_dir: &WorkDir,
        own: &Ssh,
        items: &BTreeMap<String, Vec<u8>>,
        bases: &[Marked],
    ) -> io::Result<Self> {
        let directory = work_dir.subdirectory("ssh-")?;
        let file = |name: &str| directory.path().join(name);
        let keys: Vec<_> = items.keys().filter_map(|name| key_name(name)).collect();
        for (name, value) in
            items.iter().filter(|(name, _)| key_name(name).is_some() || *name == "known_hosts")
        {
            // ssh refuses a key that others may read, which no temporary file allows. It also refuses one with
            // carriage returns, or without a final newline.
            let mut private = NamedTempFile::new_in(directory.path())?;
            writeln!(private, "{}", String::from_utf8_lossy(value).trim().replace("\r\n", "\n"))?;
            private.persist(file(name))?;
        }

        let mut config = String::new();
        let mut alias = |key: &str, host: &str| {
            let (alias, key) = (format!("{key}_{}", host.replace('.', "_")), file(&format!("key_{key}")));
            let _ = writeln!(config, "Host {alias}\nHostName {host}\nIdentityFile {}", ssh::for_config(&key));
            alias
        };
        keys.iter().for_each(|key| drop(alias(key, "github.com")));
        let mut environment = vec![("GIT_CONFIG_COUNT".to_owned(), bases.len().to_string())];
        for (index, Marked { key, user, host, repository }) in bases.iter().enumerate() {
            let rule = format!("url.ssh://{user}{}{repository}.insteadOf", alias(key, host));
            environment.push((format!("GIT_CONFIG_KEY_{index}"), rule));
            environment
                .push((format!("GIT_CONFIG_VALUE_{index}"), format!("ssh://{user}{host}{repository}")));
        }
        // Naming a file, even one that is not there, keeps ssh from trying the daemon's own keys.
        let sole_key = file(&if let [key] = keys[..] { format!("key_{key}") } else { "none".to_owned() });
        let _ = writeln!(config, "Host *\nUser git\nIdentityFile {}", ssh::for_config(&sole_key));
        fs::write(file("config"), config)?;

        let own_hosts = items.contains_key("known_hosts").then(|| file("known_hosts"));
        let hosts = own_hosts.as_deref().or(own.known_hosts.as_deref());
        environment.push(("GIT_SSH_COMMAND".to_owned(), ssh::command_with_config(&file("config"), hosts)));
        Ok(Self { _directory: directory, environment })
    }
}

fn key_name(item: &str) -> Option<&str> {
    item.strip_prefix("key_").filter(|name| !name.is_empty())
}

fn marked(kustomization: &str) -> Vec<Marked> {
    let found = MARKED_BASE.iter().flat_map(|pattern| pattern.captures_iter(kustomization));
    found
        .map(|found| {
            let part = |index| found.get(index).map_or("", |part| part.as_str());
            Marked {
                key: part(1).to_owned(),
                user: part(2).to_owned(),
                host: part(3).to_owned(),
                repository: repository(part(4)).to_owned(),
            }
        })
        .collect()
}

/// Where kustomize ends a repository's name: at `//`, at `.git`, or else after two segments.
fn repository(rest: &str) -> &str {
    let has_port = rest
        .strip_prefix(':')
        .is_none_or(|after| after.split('/').next().is_some_and(|it| it.parse::<u16>().is_ok()));
    let third_segment = rest.match_indices('/').nth(if has_port { 2 } else { 1 }).map(|(index, _)| index);
    let end = rest.find("//").or_else(|| rest.find(".git")).or(third_segment);
    end.and_then(|end| rest.get(..end)).unwrap_or(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_marks_the_base_on_the_next_line_only() {
        let cases = [
            (
                "# kube-applier: key_a\n- ssh://git@git.test/org/repo//base?ref=v1",
                Some("git@ git.test /org/repo"),
            ),
            (
                "  # kube-applier: key_a \r\n  - \"ssh://git.test/org/repo/base\"\r\n",
                Some(" git.test /org/repo"),
            ),
            ("# kube-applier: key_a\n- ssh://git.test:org/repo/base", Some(" git.test :org/repo")),
            ("# kube-applier: key_a\n- ssh://git.test:22/a/b/c.git/base", Some(" git.test :22/a/b/c")),
            ("# kube-applier: key_a\n\n- ssh://git.test/org/repo", None),
            ("# kube-applier: key_a\n- https://git.test/org/repo", None),
        ];
        for (text, expected) in cases {
            let found = marked(text).pop().map(|it| format!("{} {} {}", it.user, it.host, it.repository));
            assert_eq!(found.as_deref(), expected, "{text}");
        }
    }
}
