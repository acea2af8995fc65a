//! The real `sops` writes each file and is the judge. `.ci/suites/sources` provides it.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a helper that fails should fail its test")]

use std::{fs, process::Command};

use fastrand::Rng;
use moorline_decrypt::{Error, Keys, Plain};
use moorline_manifest::{Origin, Reader, to_yaml_stream};
use serde_json::{Value, json};
use tempfile::TempDir;

const WORDS: [&str; 26] = [
    "a",
    "hunter2",
    "yes",
    "null",
    "0644",
    "1e3",
    "12",
    "2020-01-01",
    "1:30",
    "",
    "é",
    "😀",
    "<&>",
    "'",
    "\"",
    "\\",
    ": ",
    " #",
    "- ",
    " ",
    "\n",
    "\t",
    "{x}",
    "=",
    ",",
    "\u{1}",
];

/// Three people with a key each.
struct Team(TempDir);

impl Team {
    fn new() -> Self {
        let team = Self(tempfile::tempdir().unwrap());
        for name in ["one", "two", "three"] {
            team.run("age-keygen", &["-o", name]);
        }
        team
    }

    fn run(&self, program: &str, arguments: &[&str]) -> Vec<u8> {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env("HOME", self.0.path()).env("SOPS_AGE_KEY_FILE", "one");
        let output = command.env("SOPS_DISABLE_VERSION_CHECK", "1").args(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    fn recipient(&self, name: &str) -> String {
        String::from_utf8(self.run("age-keygen", &["-y", name])).unwrap().trim().to_owned()
    }

    fn keys(&self, names: &[&str]) -> Keys {
        let mut keys = Keys::default();
        names
            .iter()
            .for_each(|name| assert!(keys.add(name, &fs::read(self.0.path().join(name)).unwrap()).unwrap()));
        keys
    }

    /// `rule` adds to a rule of `.sops.yaml` that is for the key `one`.
    fn encrypt(&self, name: &str, content: &[u8], mut rule: Value) -> String {
        if rule["key_groups"].is_null() && rule["age"].is_null() {
            rule["age"] = self.recipient("one").into();
        }
        fs::write(self.0.path().join(".sops.yaml"), json!({"creation_rules": [rule]}).to_string()).unwrap();
        fs::write(self.0.path().join(name), content).unwrap();
        self.run("sops", &["--encrypt", "--in-place", name]);
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Expects the bytes that `sops --decrypt` prints.
    #[track_caller]
    fn agree(&self, name: &str, content: &[u8], rule: Value) -> Plain {
        let file = self.encrypt(name, content, rule);
        let ours = self.keys(&["two", "one"]).decrypt(name, file.as_bytes());
        let ours = ours.unwrap_or_else(|error| panic!("{error}:\n{file}")).unwrap();
        let theirs = self.run("sops", &["--decrypt", name]);
        assert_eq!(String::from_utf8_lossy(ours.printed()), String::from_utf8_lossy(&theirs));
        assert_eq!(ours.printed(), theirs);
        ours
    }
}

fn text(rng: &mut Rng) -> String {
    (0..rng.usize(1..4)).map(|_| *rng.choice(&WORDS).unwrap()).collect()
}

fn value(rng: &mut Rng, depth: usize) -> Value {
    match rng.u8(0..if depth == 0 { 8 } else { 11 }) {
        0 => rng.i32(..).into(),
        1 => (f64::from(rng.i16(..)) * 10_f64.powi(rng.i32(-9..9)) + 0.5).into(),
        2 => rng.bool().into(),
        3 => Value::Null,
        // SOPS writes a block that starts so in a way that it cannot read itself.
        4..8 => Some(text(rng)).filter(|it| !(it.contains('\n') && it.starts_with([' ', '\n', '\t']))).into(),
        8 => (0..rng.usize(0..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => map(rng, depth - 1),
    }
}

fn map(rng: &mut Rng, depth: usize) -> Value {
    let keys = ["a", "b:c", "data", "long key", "n_unencrypted", "sops2"];
    (0..rng.usize(1..5)).map(|_| (*rng.choice(&keys).unwrap(), value(rng, depth))).collect()
}

fn parsed(bytes: &[u8]) -> Vec<Value> {
    let documents = Reader::new().documents(str::from_utf8(bytes).unwrap(), &Origin::new("plain"));
    documents.into_result().unwrap().into_iter().map(|document| document.value).collect()
}

#[test]
#[ignore = "needs sops and age"]
fn random_documents_are_decrypted_to_the_same_bytes_and_values() {
    let team = Team::new();
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let rules = [
            json!({}),
            json!({"encrypted_regex": "^(a|data)$"}),
            json!({"mac_only_encrypted": true}),
            json!({"unencrypted_regex": "b"}),
        ];
        let (rule, documents) =
            (rng.choice(rules).unwrap(), Vec::from_iter((0..rng.usize(1..3)).map(|_| map(rng, 3))));
        for (name, content) in [("a.yaml", to_yaml_stream(&documents)), ("a.json", documents[0].to_string())]
        {
            let plain = team.agree(name, content.as_bytes(), rule.clone());
            assert_eq!(parsed(plain.in_place()), parsed(plain.printed()), "seed {seed}");
        }
        let dotenv =
            (0..4).map(|key| format!("K{key}={}\n", text(rng).replace('\n', "\\n"))).collect::<String>();
        team.agree("a.env", dotenv.as_bytes(), rule);
        team.agree("a.bin", &Vec::from_iter((0..rng.usize(1..40)).map(|_| rng.u8(..))), json!({}));
    }
}

#[test]
#[ignore = "needs sops and age"]
fn comments_times_and_sections_come_back_and_each_value_keeps_its_line() {
    let team = Team::new();
    let yaml = "# top\na: |\n  x\n  y\nb: c # beside\nd:\n  # within\n  e: 2020-01-01\n  f:\n  # item\n  - 1\nlast: z\n";
    let plain = team.agree("a.yaml", yaml.as_bytes(), json!({}));
    let line = |text: &str| text.lines().position(|line| line.starts_with("last: "));
    assert_eq!(
        line(str::from_utf8(plain.in_place()).unwrap()),
        line(&fs::read_to_string(team.0.path().join("a.yaml")).unwrap())
    );
    assert_eq!(parsed(plain.in_place()), parsed(plain.printed()));
    let commented = team.agree("a.yaml", b"# was hunter2\na: b\nc_unencrypted: [.inf, -.inf]\n", json!({}));
    assert!(commented.values().contains(&b"# was hunter2".to_vec()));
    team.agree("a.env", b"# note\nA=\"b c\"\nB=\nC_unencrypted=d\n", json!({}));
    team.agree(
        "a.ini",
        b"top = 1\n[s]\n; note\nlonger = `a#b`\nb = \"\"\"x\ny\"\"\"\nc =\nd_unencrypted = \" e\"\n",
        json!({}),
    );
}

#[test]
#[ignore = "needs sops and age"]
fn a_file_opens_however_it_was_saved_and_not_once_it_is_edited() {
    let team = Team::new();
    let file = team.encrypt(
        "a.yaml",
        b"kind: Secret\ndata: {a: hunter2, b: other}\n",
        json!({"encrypted_regex": "^data$"}),
    );
    let open = |bytes: &[u8]| {
        team.keys(&["one"]).decrypt("a.yaml", bytes).map(|plain| parsed(plain.unwrap().in_place()))
    };
    let (expected, wide) = (
        open(file.as_bytes()).unwrap(),
        format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    );
    let quoted = file.replace(": ENC[", ": \"ENC[").replace("type:str]", "type:str]\"");
    for saved in [
        file.replace('\n', "\r\n"),
        format!("\u{feff}---\n{}", file.trim_end()),
        file.replace("\n    a:", "\n  a:").replace("\n    b:", "\n  b:"),
        quoted,
    ]
    .map(String::into_bytes)
    .into_iter()
    .chain([wide])
    {
        assert_eq!(open(&saved).unwrap(), expected);
    }
    let second = team.encrypt("b.yaml", b"c: d\n", json!({}));
    assert_eq!(open(format!("{file}---\nplain: 1\n---\n{second}").as_bytes()).unwrap().len(), 3);

    let without_b: String = file.split_inclusive('\n').filter(|line| !line.starts_with("    b:")).collect();
    for (edited, line) in [
        (file.replace("Secret", "ConfigMap"), None),
        (without_b, None),
        (format!("{file}<<<<<<< HEAD\n"), None),
        (file.replace("    b:", "    c:"), Some(4)),
    ] {
        assert!(
            matches!(open(edited.as_bytes()), Err(Error::Damaged { line: at, .. }) if at == line),
            "{edited}"
        );
    }
}

#[test]
#[ignore = "needs sops and age"]
fn enough_key_groups_open_a_file_and_too_few_name_who_is_missing() {
    let team = Team::new();
    let groups = ["one", "two", "three"].map(|name| json!({"age": [team.recipient(name)]}));
    for (name, content) in
        [("a.yaml", "a: hunter2\n"), ("a.env", "a=hunter2\n"), ("a.ini", "[s]\na = hunter2\n")]
    {
        let file =
            team.encrypt(name, content.as_bytes(), json!({"key_groups": groups, "shamir_threshold": 2}));
        for names in [&["one", "three"][..], &["three", "two"], &["one", "two", "three"]] {
            assert_eq!(
                team.keys(names).decrypt(name, file.as_bytes()).unwrap().unwrap().printed(),
                content.as_bytes()
            );
        }
        let error = team.keys(&["two"]).decrypt(name, file.as_bytes()).err().unwrap().to_string();
        assert!(
            error.ends_with(&format!("{} or {}", team.recipient("one"), team.recipient("three"))),
            "{error}"
        );
    }
}

#[test]
#[ignore = "needs sops and age"]
fn a_whole_file_of_age_opens_armored_or_not_and_with_a_post_quantum_key() {
    let team = Team::new();
    team.run("age-keygen", &["-pq", "-o", "quantum"]);
    fs::write(team.0.path().join("plain"), "hunter2").unwrap();
    for (key, flags) in [("one", &["--armor"][..]), ("one", &[]), ("quantum", &["--armor"])] {
        let file = team.run("age", &[flags, &["--recipient", &team.recipient(key), "plain"]].concat());
        assert_eq!(team.keys(&[key]).decrypt("a", &file).unwrap().unwrap().printed(), b"hunter2");
        assert!(matches!(team.keys(&["two"]).decrypt("a", &file), Err(Error::NoKey { .. })));
        assert!(matches!(
            team.keys(&[key]).decrypt("a", &file[..file.len() - 40]),
            Err(Error::Damaged { .. })
        ));
    }
}

#[test]
#[ignore = "needs sops and age"]
fn no_damage_panics_or_changes_a_value() {
    let team = Team::new();
    let keys = team.keys(&["one"]);
    for (name, content) in [
        ("a.yaml", "# é\na: [hunter2] # c\n"),
        ("a.json", r#"{"a": ["hunter2"]}"#),
        ("a.env", "a=hunter2\n"),
        ("a.ini", "[s]\na=hunter2\n"),
    ] {
        let file = team.encrypt(name, content.as_bytes(), json!({}));
        for seed in 0..300 {
            let (mut rng, mut damaged) = (Rng::with_seed(seed), file.clone());
            let start = damaged.floor_char_boundary(rng.usize(..file.len()));
            damaged.replace_range(
                start..damaged.floor_char_boundary(start + rng.usize(0..9)),
                rng.choice(WORDS).unwrap(),
            );
            if let Ok(Some(plain)) = keys.decrypt(name, damaged.as_bytes()) {
                // No MAC covers a comment, so one may be lost.
                let values = plain.values().iter().filter(|value| !matches!(value[..], [b'#' | b';', ..]));
                assert_eq!(Vec::from_iter(values), [b"hunter2"], "{name}, seed {seed}");
            }
        }
    }
}
