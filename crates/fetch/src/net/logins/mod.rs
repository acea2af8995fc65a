//! Credentials, and the addresses that each is for.

mod docker;
mod helm;

use std::{env, path::PathBuf};

use data_encoding::BASE64;
use percent_encoding::percent_decode_str;
use url::Url;

use super::{
    Error, digest_of,
    http::{Request, Tls, host, is_below, is_private},
};

#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub(super) enum Login {
    Password(String, String),
    /// Is sent as it is.
    Token(String),
    /// Buys a token from a registry's token service.
    Identity(String),
}

impl Login {
    pub(super) fn header(&self) -> Option<String> {
        match self {
            Self::Password(user, password) => {
                Some(format!("Basic {}", BASE64.encode(format!("{user}:{password}").as_bytes())))
            }
            Self::Token(token) => Some(format!("Bearer {token}")),
            Self::Identity(_) => None,
        }
    }
}

/// What it takes to get into all that is at or below one address.
#[derive(Clone, Default)]
struct Grant {
    address: String,
    login: Option<Login>,
    tls: Tls,
    /// It also holds for the charts that its index names elsewhere.
    follows_index: bool,
}

/// Where credentials are found. The default has none.
#[derive(Clone, Default)]
pub struct Logins {
    given: Vec<Grant>,
    /// Of the Secrets that `given` came from.
    fingerprint: String,
    /// Files in Docker's format. The first that has a login counts.
    docker_configs: Vec<PathBuf>,
    helm_repositories: Option<PathBuf>,
}

impl Logins {
    /// Those of the user's `helm registry login`, `docker login` and `helm repo add`.
    pub fn of_user() -> Self {
        let path = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let settings = path("XDG_CONFIG_HOME").or_else(|| match cfg!(target_os = "macos") {
            true => dirs::preference_dir(),
            false => dirs::config_dir(),
        });
        let helm = path("HELM_CONFIG_HOME").or_else(|| Some(settings?.join("helm")));
        let of_helm = |variable, name| path(variable).or_else(|| Some(helm.as_ref()?.join(name)));
        let docker_configs =
            [of_helm("HELM_REGISTRY_CONFIG", "registry/config.json"), Self::users_docker_config()];
        Self {
            docker_configs: docker_configs.into_iter().flatten().collect(),
            helm_repositories: of_helm("HELM_REPOSITORY_CONFIG", "repositories.yaml"),
            ..Self::default()
        }
    }

    /// Where Docker's `config.json` is for the user.
    pub fn users_docker_config() -> Option<PathBuf> {
        let directory = env::var_os("DOCKER_CONFIG")
            .map(PathBuf::from)
            .or_else(|| Some(dirs::home_dir()?.join(".docker")));
        directory.map(|directory| directory.join("config.json"))
    }

    /// Adds Docker's `config.json`, with its helpers.
    pub fn add_docker_config(&mut self, file: PathBuf) {
        self.docker_configs.push(file);
    }

    /// Adds a Secret whose keys have these `value`s: a pull Secret, or one with `url`, `username` and `password`.
    /// Either may have a `ca.crt`.
    ///
    /// A Secret is data: a helper program that it names is never run.
    pub fn add_secret<'a>(
        &mut self,
        name: &str,
        value: impl Fn(&str) -> Option<&'a [u8]>,
    ) -> Result<(), Error> {
        let (what, text) = (format!("the pull Secret {name}"), |key| {
            value(key).map(|it| String::from_utf8_lossy(it).trim().to_owned())
        });
        let logins = match (value(".dockerconfigjson"), value(".dockercfg"), text("url")) {
            (Some(config), ..) => docker::logins_in(config, &what)?,
            (_, Some(config), _) => docker::old_logins_in(config, &what)?,
            (.., Some(url)) => vec![(
                url,
                text("username").zip(text("password")).map(|(user, word)| Login::Password(user, word)),
            )],
            _ => return Err(Error::Credentials(format!("{what} has no key .dockerconfigjson, and no url"))),
        };
        let tls = Tls { authorities: value("ca.crt").unwrap_or_default().to_vec(), ..Tls::default() };
        self.given.extend(logins.into_iter().map(|(address, login)| Grant {
            address,
            login,
            tls: tls.clone(),
            follows_index: false,
        }));
        let all = [".dockerconfigjson", ".dockercfg", "url", "username", "password"]
            .map(|key| digest_of(value(key).unwrap_or_default()));
        self.fingerprint = digest_of((all.concat() + &self.fingerprint).as_bytes());
        Ok(())
    }

    /// Whether a Secret was added.
    pub fn has_secret(&self) -> bool {
        !self.fingerprint.is_empty()
    }

    pub(super) fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    pub(super) async fn for_registry(
        &self,
        registry: &str,
        repository: &str,
    ) -> Result<(Option<Login>, Tls), Error> {
        let given =
            closest(&self.given, |grant| &grant.address, registry, repository).cloned().unwrap_or_default();
        let mut login = given.login;
        for config in &self.docker_configs {
            if login.is_none() {
                login = docker::login_for(config, registry, repository).await?;
            }
        }
        Ok((login, given.tls))
    }

    /// A request for `url`, which the repository at `home` has named.
    pub(super) fn request(&self, url: &Url, home: &Url) -> Result<Request, Error> {
        let mut grants = self.given.clone();
        grants.extend(
            self.helm_repositories
                .as_deref()
                .map(helm::grants)
                .transpose()?
                .into_iter()
                .flatten()
                .map(|(_, it)| it),
        );
        for url in [url, home].into_iter().filter(|url| !url.username().is_empty()) {
            let [user, password] = [url.username(), url.password().unwrap_or_default()]
                .map(|it| percent_decode_str(it).decode_utf8_lossy().into_owned());
            let address = Request::new(url.join("./").unwrap_or_else(|_| url.clone())).url.into();
            grants.insert(
                0,
                Grant { address, login: Some(Login::Password(user, password)), ..Grant::default() },
            );
        }
        let grant_for = |url: &Url| {
            let is_safe = |grant: &&Grant| is_private(url) || grant.address.starts_with("http://");
            closest(&grants, |grant| &grant.address, host(url), url.path()).filter(is_safe)
        };
        let (own, of_home) = (grant_for(url), grant_for(home));
        let mut request = Request::new(url.clone());
        // An authority is no secret, and a company's charts are often on a second host that has the same one.
        request.tls.authorities = of_home.map(|grant| grant.tls.authorities.clone()).unwrap_or_default();
        let Some(grant) = own.or(of_home.filter(|grant| grant.follows_index)) else { return Ok(request) };
        (request.tls, request.scope) =
            (grant.tls.clone(), own.map_or("", |grant| split(&grant.address).1).to_owned());
        request.authorized(grant.login.as_ref().and_then(Login::header).as_deref())
    }

    /// The URL of `@NAME` or `alias:NAME`. Any other address stays.
    pub(super) fn resolve_alias(&self, repository: &str) -> Result<String, Error> {
        let Some(alias) = repository.strip_prefix('@').or(repository.strip_prefix("alias:")) else {
            return Ok(repository.to_owned());
        };
        let known = self.helm_repositories.as_deref().map(helm::grants).transpose()?.unwrap_or_default();
        let found = known.into_iter().find(|(name, _)| name == alias).map(|(_, grant)| grant.address);
        found.ok_or_else(|| Error::Other(format!("Helm knows no repository {alias} here; give its URL")))
    }
}

/// The host and the path of an address, which may be written as a URL.
fn split(address: &str) -> (&str, &str) {
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let (host, path) = address.split_once('/').unwrap_or((address, ""));
    let host = if matches!(host, "index.docker.io" | "registry-1.docker.io") { "docker.io" } else { host };
    // These are a registry's API, and none of its repositories.
    (host.trim_end_matches(":443"), if matches!(path.trim_matches('/'), "v1" | "v2") { "" } else { path })
}

/// As the kubelet matches: each label of a host may be a pattern, and the longest path that holds this one wins.
fn closest<'a, T>(
    all: impl IntoIterator<Item = &'a T>,
    address: impl Fn(&T) -> &str,
    host: &str,
    path: &str,
) -> Option<&'a T> {
    let labels =
        |host: &str| Vec::from_iter(split(host).0.to_ascii_lowercase().split(['.', ':']).map(str::to_owned));
    let matches = |pattern: &String, label: &String| {
        pattern == label
            || pattern.contains('*')
                && globset::Glob::new(pattern).is_ok_and(|it| it.compile_matcher().is_match(label))
    };
    let fits = |one: &&T| {
        let (theirs, ours) = (labels(address(one)), labels(host));
        theirs.len() == ours.len()
            && theirs.iter().zip(&ours).all(|(pattern, label)| matches(pattern, label))
            && is_below(path, split(address(one)).1)
    };
    all.into_iter().filter(fits).min_by_key(|one| {
        (usize::MAX - split(address(one)).1.trim_matches('/').len(), address(one).contains('*'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn find(key: &str, json: &str, image: &str) -> Result<Option<Login>, String> {
        let (mut logins, (registry, repository)) = (Logins::default(), image.split_once('/').unwrap());
        logins
            .add_secret("s", |wanted| (wanted == key).then_some(json.as_bytes()))
            .map_err(|error| error.to_string())?;
        Ok(logins.for_registry(registry, repository).await.unwrap().0)
    }

    #[tokio::test]
    async fn a_login_is_found_however_it_is_written_and_only_for_its_host_and_path() {
        let basic = Some(Login::Password("me".to_owned(), "a:b".to_owned()));
        let under = |key: &str| format!(r#"{{"auths": {{"{key}": {{"auth": "bWU6YTpi"}}}}}}"#);
        let with =
            |fields: &str| format!(r#"{{"auths": {{"r.example": {{{fields}}}}}, "credsStore": "absent"}}"#);
        let nested = r#"{"auths": {"r.example": {"auth": "eDp5"}, "r.example/team": {"auth": "bWU6YTpi"}}}"#;
        for (json, image, expected) in [
            (under("r.example"), "r.example/a", &basic),
            (under("https://r.example/v2/"), "r.example/a", &basic),
            (under("https://index.docker.io/v1/"), "docker.io/a", &basic),
            (under("*.example"), "r.example/a", &basic),
            (under("r.example/team"), "r.example/team/a", &basic),
            (nested.to_owned(), "r.example/team/a", &basic),
            (format!("\u{feff}{}\r\n", under("r.example")), "r.example/a", &basic),
            (with(r#""username": "me", "password": "a:b""#), "r.example/a", &basic),
            (with(r#""registrytoken": "t\n""#), "r.example/a", &Some(Login::Token("t".to_owned()))),
            (
                with(r#""auth": "bWU6", "identitytoken": "t""#),
                "r.example/a",
                &Some(Login::Identity("t".to_owned())),
            ),
            (under("r.example"), "r.example:5000/a", &None),
            (under("*.example"), "a.r.example/a", &None),
            (under("r.example/team"), "r.example/team2/a", &None),
            (under("r.example/team"), "r.example/other", &None),
            (String::new(), "r.example/a", &None),
            (with(""), "r.example/a", &None),
        ] {
            assert_eq!(&find(".dockerconfigjson", &json, image).await.unwrap(), expected, "{json} {image}");
        }
        assert_eq!(
            find(".dockercfg", r#"{"r.example": {"auth": "bWU6YTpi"}}"#, "r.example/a").await.unwrap(),
            basic
        );
    }

    #[tokio::test]
    async fn a_broken_secret_is_not_quoted() {
        let error = find(".dockerconfigjson", r#"{"auths": "hunter2"}"#, "r.example/a").await.unwrap_err();
        assert!(error.ends_with("is not valid at line 1") && !error.contains("hunter2"), "{error}");
        assert!(
            find("password", "hunter2", "r.example/a")
                .await
                .unwrap_err()
                .contains("no key .dockerconfigjson")
        );
    }
}
