//! Where a change comes from, for a run on a person's machine or in CI.

use std::{path::PathBuf, process::Command, time::Duration};

use moorline_engine::Provenance;
use moorline_fetch::{Address, git::Call, without_credentials};

const GIT_TIME: Duration = Duration::from_secs(10);
/// The variables in which GitLab, Buildkite, CircleCI, Jenkins, Travis CI, Drone and Woodpecker give a job's address.
const JOB_ADDRESSES: [&str; 7] = [
    "CI_JOB_URL",
    "BUILDKITE_BUILD_URL",
    "CIRCLE_BUILD_URL",
    "BUILD_URL",
    "TRAVIS_JOB_WEB_URL",
    "DRONE_BUILD_LINK",
    "CI_PIPELINE_URL",
];

/// Takes the job from the environment, and the commit from the checkout that the app's files are in.
pub fn of_this_process() -> Provenance {
    let mut provenance = Provenance::default();
    provenance.job = job(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    provenance.find_commit_with(commit);
    provenance
}

fn job(variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let of_github = || {
        let [server, repository, run] =
            ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"].map(&variable);
        Some(format!("{}/{}/actions/runs/{}", server?, repository?, run?))
    };
    of_github()
        .or_else(|| JOB_ADDRESSES.into_iter().find_map(&variable))
        .map(|address| without_credentials(&address).to_string())
}

async fn commit(files: Vec<PathBuf>) -> Option<(String, bool)> {
    let files = Vec::from_iter(files.iter().filter_map(|file| file.canonicalize().ok()));
    let top =
        files.iter().find_map(|file| file.ancestors().find(|directory| directory.join(".git").exists()))?;
    let git = |arguments: [&str; 3]| {
        let call = Call::new(Command::new("git"), Address::new(""), GIT_TIME).within(top);
        let own = files.iter().filter(|file| file.starts_with(top));
        call.args(["--literal-pathspecs", "--no-optional-locks"]).args(arguments).arg("--").args(own).run()
    };
    let (last, changes) = tokio::join!(
        git(["rev-list", "-1", "HEAD"]),
        git(["status", "--porcelain", "--untracked-files=normal"])
    );
    Some((last.ok()?.trim().to_owned(), !changes.ok()?.is_empty())).filter(|(commit, _)| !commit.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_named_by_its_address() {
        for (variables, expected) in [
            (
                "GITHUB_SERVER_URL=https://g.test GITHUB_REPOSITORY=a/b GITHUB_RUN_ID=7",
                Some("https://g.test/a/b/actions/runs/7"),
            ),
            ("CI_PIPELINE_URL=https://g.test/p CI_JOB_URL=https://g.test/j", Some("https://g.test/j")),
            ("GITHUB_RUN_ID=7", None),
        ] {
            let variable = |name: &str| {
                variables.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?[1..].to_owned()))
            };
            assert_eq!(job(variable).as_deref(), expected);
        }
    }
}
