//! Jinja against the `template` module of ansible-core: the same bytes, or an error from both.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use moorline_manifest::Origin;
use moorline_render::{Reach, Variables, render_template};
use serde_json::json;
use walkdir::WalkDir;

use crate::binary::{output, workspace};

/// Beside the copy of the cases, since Ansible looks for `files/` and `templates/` from the playbook.
const PLAYBOOK: &str = "cases/play.json";

#[derive(clap::Args)]
#[group(id = "jinja")]
pub(super) struct Args {
    /// The variables for the corpus's Jinja templates
    #[arg(long, value_name = "FILE", requires = "corpus")]
    vars: Option<PathBuf>,
    /// The release of ansible-core, which is installed in a temporary virtual environment
    #[arg(long, value_name = "VERSION", default_value = "2.19.*")]
    ansible: String,
}

pub(super) fn run(args: &Args, corpus: Option<&Path>) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let ansible = Ansible::install(&args.ansible, scratch.path())?;
    let cases = workspace().join("crates/render/tests/jinja-cases");
    let own = own_cases(&cases, &scratch.path().join("cases"))?;
    let mut differences = ansible.compare("own cases", &own, Some(&cases.join("vars.yaml")))?;
    if let Some(corpus) = corpus {
        let templates = templates_in(&corpus.canonicalize()?, usize::MAX)?;
        let vars = args.vars.as_deref().map(Path::canonicalize).transpose()?;
        differences += ansible.compare("corpus", &templates, vars.as_deref())?;
    }
    ensure!(differences == 0, "{differences} templates differ from Ansible");
    Ok(())
}

fn templates_in(directory: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(directory).max_depth(depth).sort_by_file_name().into_iter();
    let mut paths = entries.map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|end| end == "j2"));
    Ok(paths)
}

/// Copies the cases, and gives each line of `failures.txt` a file beside the others.
fn own_cases(cases: &Path, copy: &Path) -> Result<Vec<PathBuf>> {
    output(Command::new("cp").arg("-R").arg(cases).arg(copy))?;
    for (index, line) in fs::read_to_string(cases.join("failures.txt"))?.lines().enumerate() {
        let source = line.split_once(" => ").map_or(line, |(source, _)| source);
        fs::write(copy.join(format!("templates/failure-{:02}.j2", index + 1)), source)?;
    }
    templates_in(&copy.join("templates"), 1)
}

struct Ansible {
    home: PathBuf,
}

impl Ansible {
    fn install(version: &str, home: &Path) -> Result<Self> {
        eprintln!("installing ansible-core {version}");
        output(Command::new("python3").args(["-m", "venv"]).arg(home))?;
        let pip = || Command::new(home.join("bin/pip"));
        output(pip().args(["install", "--quiet", "--no-compile", &format!("ansible-core=={version}")]))?;
        let installed = output(pip().arg("freeze"))?;
        println!("{}", installed.lines().find(|line| line.starts_with("ansible")).unwrap_or_default());
        Ok(Self { home: home.to_owned() })
    }

    /// Prints each difference, and gives their number.
    fn compare(&self, title: &str, templates: &[PathBuf], vars: Option<&Path>) -> Result<usize> {
        let mut variables = Variables::default();
        if let Some(file) = vars {
            variables.add_file(&fs::read_to_string(file)?, &Origin::new(file.display().to_string()))?;
        }
        let (mut same, mut refused, mut different) = (0, 0, 0);
        for (path, theirs) in templates.iter().zip(self.render(templates, vars)?) {
            match (render_template(&fs::read_to_string(path)?, path, &variables, &Reach::Anywhere), theirs) {
                (Ok(ours), Some(theirs)) if ours == theirs => same += 1,
                (Err(_), None) => refused += 1,
                (ours, theirs) => {
                    different += 1;
                    println!("{}\n  moorline: {ours:?}\n  Ansible:  {theirs:?}", path.display());
                }
            }
        }
        println!("Jinja, {title}: {same} identical, {refused} refused by both, {different} different");
        Ok(different)
    }

    /// Nothing for a template that Ansible refuses.
    fn render(&self, templates: &[PathBuf], vars: Option<&Path>) -> Result<Vec<Option<String>>> {
        let results = tempfile::tempdir()?;
        let result = |index: usize| results.path().join(index.to_string());
        let tasks = templates.iter().enumerate().map(
            |(index, path)| json!({"template": {"src": path, "dest": result(index)}, "ignore_errors": true}),
        );
        let (tasks, files) = (tasks.collect::<Vec<_>>(), Vec::from_iter(vars));
        let play =
            json!([{"hosts": "localhost", "gather_facts": false, "vars_files": files, "tasks": tasks}]);
        fs::write(self.home.join(PLAYBOOK), play.to_string())?;
        let mut command = Command::new(self.home.join("bin/ansible-playbook"));
        command.args(["--connection=local", PLAYBOOK]).current_dir(&self.home).stdin(Stdio::null());
        output(
            command
                .env("ANSIBLE_HOME", &self.home)
                .env("ANSIBLE_REMOTE_TMP", &self.home)
                .env("LC_ALL", "C.UTF-8"),
        )?;
        Ok((0..templates.len()).map(|index| fs::read_to_string(result(index)).ok()).collect())
    }
}
