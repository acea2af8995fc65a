//! Reading `moorline.yaml`.

use std::{
    fs::File,
    io::Read,
    path::{Component, Path, PathBuf},
};

use indexmap::IndexMap;
use moorline_engine::App;
use moorline_manifest::{Origin, Problem, Problems, go_yaml::explain_error};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use serde_saphyr::{
    MessageFormatter, Spanned, UserMessageFormatter, budget::BudgetBreach, granit_parser::Parser,
};

use crate::{DEFAULT_INVENTORY_NAMESPACE, Spec, order};

const MAX_BYTES: u64 = 1 << 20;
const MAX_APPS: usize = 1000;
/// These two count with aliases expanded.
const MAX_VALUES: usize = 250_000;
const MAX_EXPANDED_BYTES: usize = 64 << 20;

/// A moorline project: several apps that are rendered, applied and pruned as one change.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "moorline.yaml")]
struct ProjectFile {
    /// The apps, by name.
    #[schemars(with = "std::collections::BTreeMap<String, Spec>", extend("minProperties" = 1))]
    apps: IndexMap<String, Spanned<Spec>>,
}

/// The same file, for the types that YAML gives the values under `set`.
#[derive(Deserialize)]
struct Typed {
    apps: IndexMap<String, TypedApp>,
}

#[derive(Deserialize)]
struct TypedApp {
    #[serde(default)]
    set: IndexMap<String, Value>,
}

/// The JSON Schema of a project file.
pub fn schema() -> Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<ProjectFile>().to_value()
}

/// The apps of a file, each after those that it needs. With a `root`, the file is not trusted.
pub(crate) fn read(path: &Path, root: Option<&Path>) -> Result<IndexMap<String, Spec>, Problems> {
    let shown = root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path);
    let file = Origin::new(shown.display().to_string());
    let text = text(path, root, &file)?;
    let ProjectFile { mut apps } = parse(&text, &file)?;
    if apps.values().any(|spec| spec.value.set.values().any(|value| is_typed_by_helm(value))) {
        keep_quoted_strings(&mut apps, parse(&text, &file)?);
    }
    if !(1..=MAX_APPS).contains(&apps.len()) {
        return Err(Problem::new(file, format!("`apps` must name between 1 and {MAX_APPS} apps")).into());
    }

    let directory = shown.parent().unwrap_or(shown);
    let at = |app: &str| line(&file, apps.get(app).map(|spec| spec.referenced));
    let mut problems = Vec::new();
    for (name, spec) in &apps {
        let mut faults = faults(name, &spec.value, |app| apps.contains_key(app));
        if root.is_some() {
            faults.extend(overreach(&spec.value, directory));
        }
        problems
            .extend(faults.into_iter().map(|fault| Problem::new(at(name), format!("app {name}: {fault}"))));
    }
    let order =
        order::sort(&apps.iter().map(|(name, spec)| (name.as_str(), &spec.value.needs[..])).collect());
    let order = order.unwrap_or_else(|cycle| {
        let message =
            format!("the apps need each other in a cycle: {}; remove one of these needs", cycle.join(" -> "));
        problems.push(Problem::new(at(cycle.first().unwrap_or(&"")), message));
        Vec::new()
    });
    if !problems.is_empty() {
        return Err(Problems(problems));
    }

    Ok(order
        .into_iter()
        .map(|name| (name.to_owned(), settled(apps[name].value.clone(), directory, &at(name))))
        .collect())
}

fn text(path: &Path, root: Option<&Path>, file: &Origin) -> Result<String, Problem> {
    let unreadable =
        |cause| Problem::new(file.clone(), format!("cannot read the project file: {cause}; check its path"));
    if let Some(root) = root {
        let real = path.canonicalize().map_err(unreadable)?;
        if !real.starts_with(root.canonicalize().map_err(unreadable)?) || !real.is_file() {
            return Err(Problem::new(file.clone(), "the project file must be a file within the repository"));
        }
    }
    let mut bytes = Vec::new();
    let size = File::open(path)
        .and_then(|input| input.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    if size as u64 > MAX_BYTES {
        return Err(Problem::new(file.clone(), "a project file may be 1 MiB at most; split it"));
    }
    moorline_manifest::decode(&bytes, file).map(String::from)
}

fn parse<T: DeserializeOwned>(text: &str, file: &Origin) -> Result<T, Problem> {
    // Every app may merge in the same defaults. What aliases expand to is bounded all the same.
    let options = serde_saphyr::options! {
        reject_unsupported_tags: true,
        budget: serde_saphyr::budget! {
            enforce_alias_anchor_ratio: false,
            max_nodes: MAX_VALUES,
            max_total_scalar_bytes: MAX_EXPANDED_BYTES,
        },
    };
    let documents: Vec<T> = serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        syntax_error(text, file)
            .unwrap_or_else(|| Problem::new(line(file, error.location()), describe(&error)))
    })?;
    let [only] = documents.try_into().map_err(|_| {
        Problem::new(file.clone(), "a project file is one YAML document, with the key `apps`")
    })?;
    Ok(only)
}

/// In the same words as for a manifest, which name a tab or a no-break space.
fn syntax_error(text: &str, file: &Origin) -> Option<Problem> {
    let mut parser = Parser::new_from_str(text);
    let error = std::iter::from_fn(|| parser.next_event()).find_map(Result::err)?;
    let (line, message) = explain_error(text, &error);
    Some(Problem::new(file.at_line(line), message))
}

fn describe(error: &serde_saphyr::Error) -> String {
    // A snippet could show a value under `var` or `set`.
    match error.without_snippet() {
        serde_saphyr::Error::AliasError { error, .. } => describe(error),
        serde_saphyr::Error::Budget {
            breach: BudgetBreach::Nodes { .. } | BudgetBreach::ScalarBytes { .. },
            ..
        } => format!(
            "with aliases expanded, the file passes the limit of {MAX_VALUES} values or {} MiB; split it",
            MAX_EXPANDED_BYTES >> 20
        ),
        serde_saphyr::Error::UnsupportedTag { .. } => {
            "unknown YAML tag; quote a value that starts with `!`".into()
        }
        error => format!("{}; correct the project file", UserMessageFormatter.format_message(error)),
    }
}

fn line(file: &Origin, location: Option<serde_saphyr::Location>) -> Origin {
    let line = location.and_then(|location| usize::try_from(location.line()).ok()).filter(|line| *line > 0);
    line.map_or_else(|| file.clone(), |line| file.at_line(line))
}

fn faults(name: &str, spec: &Spec, is_app: impl Fn(&str) -> bool) -> Vec<String> {
    let mut faults = Vec::new();
    let inventory = spec.inventory_namespace.as_deref().unwrap_or(DEFAULT_INVENTORY_NAMESPACE);
    faults.extend(App::new(inventory, name).err().map(|fault| fault.to_string()));
    if spec.paths.is_empty() && spec.kustomize.is_empty() && spec.chart.is_none() {
        faults.push("it has no input; name its files or directories under `paths`".to_owned());
    }
    faults.extend(spec.chart.iter().filter_map(|chart| chart.wanted().err()).map(str::to_owned));
    if spec.paths.iter().chain(&spec.kustomize).any(|path| ["", "-"].map(Path::new).contains(&path.as_path()))
    {
        faults.push(
            "a path must name a file or a directory; write `.` for that of the project file".to_owned(),
        );
    }
    let unknown = spec.needs.iter().filter(|need| !is_app(need));
    faults.extend(unknown.map(|need| format!("it needs {need:?}, which is not under `apps`")));
    faults
}

/// What a file that is not trusted may not ask for. `directory` is the file's own, relative to the root.
fn overreach(spec: &Spec, directory: &Path) -> Vec<String> {
    let keys = [
        ("context", spec.context.is_some()),
        ("as", spec.impersonate.is_some()),
        ("asGroup", !spec.impersonate_groups.is_empty()),
    ];
    let keys = keys.into_iter().filter(|(_, is_used)| *is_used);
    let mut faults: Vec<_> =
        keys.map(|(key, _)| format!("`{key}` is for the command line only; remove it")).collect();
    for path in spec.clone().files_mut().filter(|path| leaves_root(&directory.join(path))) {
        faults.push(format!("{} is outside the repository; move it inside", path.display()));
    }
    faults
}

/// By its spelling alone. The renderer refuses links that lead out.
fn leaves_root(path: &Path) -> bool {
    let step = |depth: usize, component| match component {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    path.components().try_fold(0, step).is_none()
}

fn is_typed_by_helm(text: &str) -> bool {
    text.parse::<i64>().is_ok()
        || ["true", "false", "null"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// They go in as JSON, which ranks just below `set`, so that a flag still overrides them.
fn keep_quoted_strings(apps: &mut IndexMap<String, Spanned<Spec>>, typed: Typed) {
    for (Spanned { value: spec, .. }, typed) in apps.values_mut().zip(typed.apps.into_values()) {
        for (path, value) in
            typed.set.into_iter().filter(|(_, value)| value.as_str().is_some_and(is_typed_by_helm))
        {
            spec.set.shift_remove(&path);
            spec.set_json.shift_remove(&path);
            spec.set_json.insert(path, value);
        }
    }
}

/// The app as flags would have given it.
fn settled(mut spec: Spec, directory: &Path, origin: &Origin) -> Spec {
    spec.patches.iter_mut().for_each(|patch| patch.origin = Some(origin.clone()));
    spec.files_mut().for_each(|path| *path = PathBuf::from_iter([directory, path]));
    // To Helm a comma begins the next value, except in a list, which is written `{a,b}`.
    for value in spec.set.values_mut().filter(|value| !(value.starts_with('{') && value.ends_with('}'))) {
        *value = value.replace('\\', r"\\").replace(',', r"\,");
    }
    spec
}
