//! Rendering the same input in process and with the real Helm.

use std::{fs, path::Path, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use moorline_helm::{Chance, Chart, Error, ErrorKind, Files, Major, Request, Set, Values};
use moorline_manifest::{Object, Origin, Reader, parallel};
use moorline_sandbox::{programs::Program, testing};
use serde_json::Value;

pub(crate) const BOTH: [Major; 2] = [Major::Three, Major::Four];
pub(crate) const METADATA: &str = "{apiVersion: v2, name: c, version: 1.0.0}";

/// The seeds of a generated test. `SEEDS=10..50` tries others.
pub(crate) fn seeds() -> std::ops::Range<u64> {
    let given = std::env::var("SEEDS").unwrap_or_else(|_| "0..1".into());
    let (start, end) = given.split_once("..").unwrap();
    start.parse().unwrap()..end.parse().unwrap()
}

/// A chart's files, and the user's values.
#[derive(Clone, Default, Debug)]
pub(crate) struct Case {
    pub(crate) files: Vec<(String, Vec<u8>)>,
    pub(crate) values: Vec<String>,
    pub(crate) sets: Vec<(Set, String)>,
    pub(crate) kube_version: Option<String>,
}

impl Case {
    pub(crate) fn new() -> Self {
        Self::default().with("Chart.yaml", METADATA)
    }

    pub(crate) fn with(mut self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.files.retain(|(known, _)| known != path);
        self.files.push((path.into(), content.as_ref().into()));
        self.files.sort();
        self
    }

    pub(crate) fn request(&self, helm: Major) -> Request {
        let mut request = Request::default();
        (request.helm, request.kube_version) = (helm, self.kube_version.clone());
        let read = |text| Reader::new().documents(text, &Origin::new("mine.yaml")).into_result().unwrap();
        request.values.extend(self.values.iter().map(|text| Values::File(read(text))));
        request.values.extend(self.sets.iter().map(|(kind, text)| Values::Set(*kind, text.clone())));
        request
    }

    pub(crate) fn load(&self) -> Result<Chart, Error> {
        let mut files = Files::new(Origin::new("c"));
        self.files.iter().try_for_each(|(path, content)| files.add(path, &**content))?;
        Chart::load(files)
    }

    pub(crate) fn render(&self, request: &Request) -> Result<Vec<Object>, Error> {
        let objects = self.load()?.render(request)?.objects.into_result();
        objects.map_err(|problems| problems.0[0].clone().into())
    }

    pub(crate) fn ours(&self, helm: Major) -> Result<Vec<Value>, Error> {
        self.render(&self.request(helm)).map(|objects| objects.into_iter().map(Object::into_value).collect())
    }

    pub(crate) fn error(&self) -> String {
        self.ours(Major::Four).unwrap_err().to_string()
    }

    fn write(&self, directory: &Path) {
        for (path, content) in &self.files {
            fs::create_dir_all(directory.join(path).parent().unwrap()).unwrap();
            fs::write(directory.join(path), content).unwrap();
        }
    }

    pub(crate) fn theirs(&self, helm: Major) -> Result<Vec<Value>, String> {
        let home = tempfile::tempdir().unwrap();
        self.write(&home.path().join("c"));
        let mut command = program(helm, home.path());
        command.args(["template", "release-name", "./c", "--include-crds"]);
        for (index, text) in self.values.iter().enumerate() {
            fs::write(home.path().join(index.to_string()), text).unwrap();
            command.arg(format!("--values={index}"));
        }
        command.args(self.sets.iter().map(|(kind, text)| format!("{}={text}", kind.flag())));
        let output =
            command.args(self.kube_version.iter().map(|it| format!("--kube-version={it}"))).output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        let text = String::from_utf8(output.stdout).unwrap();
        let objects = Reader::new().last_key_wins(true).objects(text, &Origin::new("helm")).into_result();
        Ok(objects.map_err(|problems| problems.to_string())?.into_iter().map(Object::into_value).collect())
    }
}

pub(crate) fn program(helm: Major, home: &Path) -> Command {
    let mut command =
        Command::new(testing::program(if helm == Major::Three { Program::Helm3 } else { Program::Helm4 }));
    command.env_clear().env("HOME", home).env("KUBECONFIG", home.join("none")).current_dir(home);
    command.envs(std::env::var_os("TZ").map(|zone| ("TZ", zone)));
    command
}

/// Each case has to give the same objects in the same order, fail on both sides, or be refused. Gives how many succeeded.
pub(crate) fn assert_charts_agree(cases: &[Case], helm: Major) -> usize {
    let outcomes = parallel::map(cases, |case| match (case.ours(helm), case.theirs(helm)) {
        (Ok(ours), Ok(theirs)) if ours == theirs => Ok(1),
        (Err(_), Err(_)) | (Err(Error { kind: ErrorKind::Unsupported, .. }), _) => Ok(0),
        (ours, theirs) => {
            let files: Vec<_> = case
                .files
                .iter()
                .filter(|(_, text)| !text.ends_with(b"AsMap | quote }}\n"))
                .map(|(path, it)| format!("{path}: {:.600}", String::from_utf8_lossy(it)))
                .collect();
            let [ours, theirs] = [ours.map_err(|it| it.to_string()), theirs].map(|it| {
                it.map_or_else(
                    |it| it,
                    |all| {
                        Value::from(all).to_string().replace("map[string]interface {}", "").replace('\\', "")
                    },
                )
            });
            Err(format!(
                "{}\n{:?} {:?}\n  ours: {ours}\n  Helm {helm}: {theirs}",
                files.join("\n"),
                case.values,
                case.sets
            ))
        }
    });
    let faults: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.clone().err()).collect();
    assert!(
        faults.is_empty(),
        "{} of {} differ:\n{}",
        faults.len(),
        cases.len(),
        faults[..faults.len().min(4)].join("\n\n")
    );
    outcomes.into_iter().flatten().sum()
}

/// A template that shows the type and the content of an expression.
pub(crate) fn shown(expression: &str) -> String {
    format!("{{{{ $r := {expression} }}}}{{{{ typeOf $r }}}} {{{{ toJson $r }}}} {{{{ $r }}}}")
}

/// A string literal of Go.
pub(crate) fn literal(text: &str) -> String {
    let escape = |byte: u8| {
        if byte.is_ascii_graphic() && !b"\"\\".contains(&byte) || byte == b' ' {
            char::from(byte).into()
        } else {
            format!("\\x{byte:02x}")
        }
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// A file that puts what `text` prints into an object. It gets its own copy of the values, which it may change.
fn file(index: usize, text: &str) -> String {
    format!(
        "{{{{ define \"t{index}\" }}}}{text}{{{{ end }}}}apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: t{index}}}\n\
         data: {{text: \"{{{{ include \"t{index}\" (set (omit . \"Template\") \"Values\" (deepCopy .Values)) | b64enc }}}}\"}}\n"
    )
}

fn printed(object: &Value) -> String {
    BASE64_STANDARD.decode(object["data"]["text"].as_str().unwrap()).unwrap().escape_ascii().to_string()
}

/// Each template has to print the same bytes within `chart`, or fail on both sides. Gives those that moorline
/// refuses as not implemented.
pub(crate) fn assert_templates_agree(chart: &Case, templates: &[String], helm: Major) -> Vec<String> {
    let alone = |index: usize| {
        chart.clone().with(&format!("templates/t{index}.yaml"), file(index, &templates[index]))
    };
    let mut request = chart.request(helm);
    request.rolls = Chance::Fixed.into();
    let indexes = Vec::from_iter(0..templates.len());
    let ours =
        parallel::map(&indexes, |index| alone(*index).render(&request).map(|all| printed(all[0].value())));
    let with_kind = |kind| {
        indexes
            .iter()
            .copied()
            .filter(|index| ours[*index].as_ref().err().map(|it| it.kind) == kind)
            .collect::<Vec<_>>()
    };
    let mut faults = Vec::new();
    let mut differs = |index: usize, theirs: &str| {
        let ours = ours[index].clone().unwrap_or_else(|error| error.to_string());
        faults.push(format!(
            "{}\n  ours: {ours:.700}\n  Helm {helm}: {:.700}",
            templates[index],
            theirs.trim()
        ));
    };

    // All that should succeed go in one run, which names the first that does not.
    let mut passing = with_kind(None);
    for _ in 0..40 {
        let mut batch = chart.clone();
        batch.files.extend(
            passing
                .iter()
                .map(|index| (format!("templates/t{index}.yaml"), file(*index, &templates[*index]).into())),
        );
        match batch.theirs(helm) {
            Ok(objects) => {
                assert_eq!(objects.len(), passing.len());
                for object in objects {
                    let index: usize = object["metadata"]["name"].as_str().unwrap()[1..].parse().unwrap();
                    if ours[index].as_ref().unwrap() != &printed(&object) {
                        differs(index, &printed(&object));
                    }
                }
                break;
            }
            Err(said) => {
                let name = said.split("templates/t").nth(1).unwrap_or_else(|| panic!("{said}"));
                let index = name.split('.').next().unwrap().parse().unwrap();
                differs(index, said.rsplit("error calling").next().unwrap());
                passing.retain(|other| *other != index);
            }
        }
    }

    // `helm lint` takes many charts at once, and goes on after one that fails. But to it `fail` is no failure.
    let (home, failing) = (tempfile::tempdir().unwrap(), with_kind(Some(ErrorKind::Invalid)));
    failing.iter().for_each(|index| alone(*index).write(&home.path().join(index.to_string())));
    let halves: Vec<_> = failing.chunks(failing.len().div_ceil(2).max(1)).collect();
    let lint = |half: &&[usize]| {
        program(helm, home.path()).arg("lint").args(half.iter().map(usize::to_string)).output().unwrap()
    };
    let reports = parallel::map(&halves, lint)
        .iter()
        .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
        .collect::<String>();
    let reports: Vec<_> = reports.split("==> Linting ").skip(1).collect();
    assert_eq!(reports.len(), failing.len());
    let doubtful = failing
        .iter()
        .zip(reports)
        .filter(|(_, report)| !report.contains("[ERROR] templates/:"))
        .map(|(index, _)| *index);
    for index in doubtful.take(60).chain(with_kind(Some(ErrorKind::Raised))) {
        alone(index).theirs(helm).into_iter().for_each(|objects| differs(index, &printed(&objects[0])));
    }
    assert!(
        faults.is_empty(),
        "{} of {} differ:\n{}",
        faults.len(),
        templates.len(),
        faults[..faults.len().min(40)].join("\n")
    );
    with_kind(Some(ErrorKind::Unsupported)).into_iter().map(|index| templates[index].clone()).collect()
}
