//! Docker's `config.json`, and its credential helpers.

use std::{collections::BTreeMap, path::Path, process::Stdio, time::Duration};

use data_encoding::BASE64;
use moorline_manifest::{Origin, decode};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{io::AsyncWriteExt, process::Command};

use super::{Error, Login, closest, helm::unreadable, split};

const HELPER_TIMEOUT: Duration = Duration::from_secs(30);
/// The name under which Docker keeps the credentials of its own registry.
const DOCKER_HUB_SERVER: &str = "https://index.docker.io/v1/";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    auths: BTreeMap<String, Stored>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    auth: String,
    #[serde(alias = "Username")]
    username: String,
    #[serde(alias = "Secret")]
    password: String,
    registrytoken: String,
    identitytoken: String,
}

impl Stored {
    fn login(&self) -> Option<Login> {
        let pair = BASE64.decode(self.auth.as_bytes()).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let (user, password) =
            pair.as_deref().and_then(|pair| pair.split_once(':')).unwrap_or((&self.username, &self.password));
        // A pasted token may be wrapped, or end in a newline.
        let token = |text: &str| {
            Some(text.replace(|c: char| c.is_control() || c == ' ', "")).filter(|it| !it.is_empty())
        };
        // This is how a helper says that its secret is an identity token.
        let identity =
            token(if user == "<token>" && !password.is_empty() { password } else { &self.identitytoken });
        let login = token(&self.registrytoken).map(Login::Token).or(identity.map(Login::Identity));
        login.or_else(|| (!user.is_empty()).then(|| Login::Password(user.to_owned(), password.to_owned())))
    }
}

type Addressed = Vec<(String, Option<Login>)>;

fn addressed(all: BTreeMap<String, Stored>) -> Addressed {
    all.into_iter().map(|(address, stored)| (address, stored.login())).collect()
}

pub(super) fn logins_in(config: &[u8], what: &str) -> Result<Addressed, Error> {
    parse::<Config>(config, what).map(|config| addressed(config.auths))
}

/// Those of a `.dockercfg`.
pub(super) fn old_logins_in(config: &[u8], what: &str) -> Result<Addressed, Error> {
    parse(config, what).map(addressed)
}

/// The parser's own message may quote a password.
fn parse<T: DeserializeOwned + Default>(json: &[u8], what: impl std::fmt::Display) -> Result<T, Error> {
    let text = decode(json, &Origin::new(what.to_string()))
        .map_err(|problem| Error::Credentials(problem.to_string()))?;
    // To Docker, an empty file is one with no logins.
    if text.trim().is_empty() {
        return Ok(T::default());
    }
    serde_json::from_str(&text)
        .map_err(|error| Error::Credentials(format!("{what} is not valid at line {}", error.line())))
}

/// What `docker pull` would use.
pub(super) async fn login_for(
    config: &Path,
    registry: &str,
    repository: &str,
) -> Result<Option<Login>, Error> {
    let Config { auths, cred_helpers, creds_store } = match tokio::fs::read(config).await {
        Ok(json) => parse(&json, config.display())?,
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(unreadable(config, &error)),
    };
    let (helpers, auths) = (Vec::from_iter(cred_helpers), addressed(auths));
    let helper = closest(&helpers, |(address, _)| address, registry, repository).map(|(_, helper)| helper);
    let helped = match helper.or(creds_store.as_ref()).filter(|helper| !helper.is_empty()) {
        Some(helper) => ask_helper(&format!("docker-credential-{helper}"), registry, HELPER_TIMEOUT).await?,
        None => None,
    };
    Ok(helped.or_else(|| closest(&auths, |(address, _)| address, registry, repository)?.1.clone()))
}

async fn ask_helper(program: &str, registry: &str, patience: Duration) -> Result<Option<Login>, Error> {
    let server = if split(registry).0 == "docker.io" { DOCKER_HUB_SERVER } else { registry };
    let ask = async {
        let mut command = Command::new(program);
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn()?;
        if let Some(mut input) = child.stdin.take() {
            input.write_all(server.as_bytes()).await?;
        }
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(patience, ask).await.map_err(|_| {
        Error::Credentials(format!(
            "{program} gave no answer within the limit of {patience:?}; see whether `docker login` works"
        ))
    })?;
    let output = output.map_err(|error| {
        Error::Credentials(format!("cannot run {program}, which Docker's configuration names: {error}"))
    })?;
    // A helper also fails when it merely has nothing for this registry.
    if !output.status.success() {
        return Ok(None);
    }
    Ok(parse::<Stored>(&output.stdout, format!("the answer of {program}"))?.login())
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    fn helper(script: &str) -> (tempfile::TempDir, String) {
        use std::os::unix::fs::PermissionsExt;

        let directory = tempfile::tempdir().unwrap();
        let helper = directory.path().join("helper");
        std::fs::write(&helper, format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(&helper, std::fs::Permissions::from_mode(0o755)).unwrap();
        (directory, helper.display().to_string())
    }

    #[test]
    fn time_limit_of_a_helper() {
        use moorline_sandbox::testing::{block_on, capped};

        capped(128, || {
            let (_directory, helper) = helper("exec sleep 600");
            let error = block_on(ask_helper(&helper, "r.example", Duration::from_millis(50)))
                .unwrap_err()
                .to_string();
            assert!(error.contains("within the limit of 50ms; see whether `docker login` works"), "{error}");
        });
    }

    #[tokio::test]
    async fn a_helper_is_asked_for_one_registry() {
        let script = r#"[ "$1 $(cat)" = "get r.example" ] && echo '{"Username": "me", "Secret": "s"}'"#;
        let (_directory, helper) = helper(script);
        let ask = async |registry| ask_helper(&helper, registry, HELPER_TIMEOUT).await.unwrap();
        assert_eq!(ask("r.example").await, Some(Login::Password("me".to_owned(), "s".to_owned())));
        assert_eq!(ask("other.example").await, None);
    }
}
