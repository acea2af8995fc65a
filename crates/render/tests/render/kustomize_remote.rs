//! Remote bases, from repositories on this machine.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::Command,
    thread,
    time::SystemTime,
};

use moorline_sandbox::{programs::Program, testing};

use crate::support::{Tree, assert_has, config_map};

/// A tree, and beside it a repository whose directory `base` is a kustomization.
struct Rig {
    tree: Tree,
    remote: PathBuf,
}

impl Rig {
    fn new() -> Self {
        let mut tree = Tree::new(&[("../remote.git/base/kustomization.yaml", "resources: [a.yaml]")]);
        tree.options.env.remove(std::ffi::OsStr::new("PATH"));
        tree.options.env.insert("MOORLINE_KUSTOMIZE".into(), "builtin".into());
        tree.options.cache_dir = Some(tree.root.with_file_name("cache"));
        let rig = Self { remote: tree.root.with_file_name("remote.git"), tree };
        rig.git(&["init", "--initial-branch=main"]);
        rig
    }

    fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@localhost",
        ]);
        let output = git.current_dir(&self.remote).args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn commit(&self, name: &str) -> String {
        self.tree.write("../remote.git/base/a.yaml", config_map(name));
        self.git(&["add", "."]);
        self.git(&["commit", "--message", name]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Makes the tree an overlay of `server`, the repository's path and `rest`.
    fn over(&self, server: &str, rest: &str) -> &Tree {
        self.tree
            .write("kustomization.yaml", format!("resources:\n- {server}{}{rest}", self.remote.display()));
        &self.tree
    }

    /// Puts the program on the path, beside git.
    fn add_kustomize(&mut self) {
        let mut path = testing::program(Program::Kustomize).with_file_name("").into_os_string();
        path.extend([":".into(), std::env::var_os("PATH").unwrap()]);
        self.tree.options.env.insert("PATH".into(), path);
    }

    fn cached_commits(&self) -> Vec<PathBuf> {
        let entries = |path| fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
        entries(self.tree.root.with_file_name("cache/bases")).flat_map(entries).collect()
    }
}

#[test]
fn a_branch_moves_and_a_tag_or_commit_does_not() {
    let rig = Rig::new();
    let first = rig.commit("first");
    rig.git(&["tag", "--annotate", "--message=v1", "v1"]);
    assert_eq!(rig.over("file://", "//base?ref=main").names(""), ["first"]);
    rig.commit("second");
    for (query, name) in [("?ref=main", "second"), ("", "second"), ("?version=v1", "first")] {
        assert_eq!(rig.over("file://", &format!("/base{query}")).names(""), [name]);
        assert!(rig.tree.render("").inputs.incomplete);
    }
    let modes =
        rig.cached_commits().into_iter().map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(Vec::from_iter(modes), [0o700; 2]);

    fs::remove_dir_all(&rig.remote).unwrap();
    let rendered = rig.over("file://", &format!("//base?ref={first}")).render("");
    assert!(!rendered.inputs.incomplete);
    assert!(
        rendered.objects[0].origin().to_string().ends_with(&format!("remote.git@{first}//base/a.yaml:1"))
    );
    // What a branch meant earlier is never taken for what it means now.
    assert_has(
        &rig.over("file://", "//base?ref=main").errors(""),
        "kustomization.yaml:2: cannot fetch the base",
    );
}

#[test]
fn the_objects_and_their_origin_annotations_are_the_programs() {
    let mut rig = Rig::new();
    rig.tree.write(
        "../remote.git/over/kustomization.yaml",
        "resources: [../base]\nconfigMapGenerator: [{name: g}]",
    );
    rig.commit("a");
    let base = format!("file://{}//over?ref=main", rig.remote.display());
    rig.tree
        .write("kustomization.yaml", format!("resources: ['{base}']\nbuildMetadata: [originAnnotations]"));
    rig.add_kustomize();
    let [builtin, program] = ["builtin", "program"].map(|way| {
        rig.tree.options.env.insert("MOORLINE_KUSTOMIZE".into(), way.into());
        rig.tree.render("").objects.into_iter().map(|object| object.into_value()).collect::<Vec<_>>()
    });
    assert_eq!((builtin.len(), builtin), (2, program));
}

#[test]
fn a_cache_is_optional_and_drops_what_has_long_been_unused() {
    let mut rig = Rig::new();
    rig.commit("first");
    rig.over("file://", "//base").render("");
    fs::File::open(&rig.cached_commits()[0]).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let second = rig.commit("second");
    rig.tree.render("");
    assert!(
        matches!(&*rig.cached_commits(), [only] if only.ends_with(second) && !only.join(".git").exists())
    );

    for unusable in [None, Some(rig.tree.root.join("kustomization.yaml"))] {
        rig.tree.options.cache_dir = unusable;
        assert_eq!(rig.tree.names(""), ["second"]);
    }
}

#[test]
fn a_remote_base_stays_within_its_repository() {
    let rig = Rig::new();
    rig.tree.write("local/kustomization.yaml", "resources: []");
    rig.tree.link("../remote.git/link", rig.tree.root.join("local").to_str().unwrap());
    rig.tree.write("../remote.git/up/kustomization.yaml", "resources: [../..]");
    let address = format!("resources: ['file://{}//loop']", rig.remote.display());
    rig.tree.write("../remote.git/loop/kustomization.yaml", address);
    rig.commit("a");
    for (rest, expected) in [
        ("//link", "leads out of the repository"),
        ("//up", "leads out of the repository"),
        ("//../..", "leads out of the repository"),
        ("//loop", "the bases form a cycle"),
        ("//absent", "it does not exist"),
        ("//base?ref=absent", "couldn't find remote ref absent"),
        ("//base?ref=--help", "ref has to be a branch, a tag or a commit"),
    ] {
        assert_has(&rig.over("file://", rest).errors(""), expected);
    }
}

#[test]
fn a_confined_render_fetches_only_from_allowed_hosts_with_the_given_ssh() {
    let mut rig = Rig::new();
    rig.commit("a");
    // Runs the far side's command here, so nothing is dialled.
    rig.tree.write("../ssh", "for last; do :; done\nexec sh -c \"$last\"\n");
    let ssh = rig.tree.root.with_file_name("ssh");

    rig.tree = rig.tree.confined();
    rig.tree.options.env.insert("GIT_SSH_COMMAND".into(), format!("sh {}", ssh.display()).into());
    rig.tree.options.env.insert("GIT_SSH_VARIANT".into(), "simple".into());
    rig.tree.options.confinement.as_mut().unwrap().remote_hosts = Some(vec!["localhost".into()]);

    assert_eq!(rig.over("ssh://git@localhost", "/base").names(""), ["a"]);
    assert_has(&rig.over("file://", "//base").errors(""), "must be an https or ssh URL");
    assert_has(&rig.over("ssh://git@127.0.0.1", "//base").errors(""), "from 127.0.0.1 are not allowed");
    let errors = rig.over("https://user:c4nary@127.0.0.1", "//base").errors("");
    assert!(errors.contains("are not allowed") && !errors.contains("c4nary"), "{errors}");

    rig.tree.write("../remote.git/.gitmodules", "");
    rig.commit("b");
    assert_has(&rig.over("ssh://git@localhost", "/base").errors(""), "add submodules=false");
    assert_eq!(rig.over("ssh://git@localhost", "/base?submodules=false").names(""), ["b"]);
}

#[test]
fn a_failed_login_does_not_show_the_token_in_the_address() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let _ = client.write_all(b"HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic\r\n\r\n");
        }
    });
    let mut rig = Rig::new();
    rig.add_kustomize();
    for way in ["builtin", "program"] {
        let settings = [("MOORLINE_KUSTOMIZE", way), ("GIT_CONFIG_GLOBAL", "/dev/null"), ("no_proxy", "*")];
        rig.tree.options.env.extend(settings.map(|(name, value)| (name.into(), value.into())));
        for login in ["c4nary", "user:c4nary"] {
            let errors = rig.over(&format!("http://{login}@{address}"), "//base").errors("");
            assert!(errors.contains(&format!("http://{address}")) && !errors.contains("c4nary"), "{errors}");
        }
    }
}
