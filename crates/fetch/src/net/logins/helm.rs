//! What `helm repo add` has stored.

use std::{fs, io::ErrorKind, path::Path};

use moorline_manifest::{
    Origin, Reader, decode,
    field::{items, text},
};
use serde_json::Value;

use super::{Error, Grant, Login, Tls};

/// The repositories in a `repositories.yaml`, by their names.
pub(super) fn grants(file: &Path) -> Result<Vec<(String, Grant)>, Error> {
    let (origin, bytes) = match fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        bytes => (Origin::new(file.to_string_lossy()), bytes.map_err(|error| unreadable(file, &error))?),
    };
    let invalid = |origin: &Origin| Error::Credentials(format!("{origin} is not valid"));
    let found = Reader::new().documents(decode(&bytes, &origin).map_err(|it| invalid(&it.origin))?, &origin);
    if let Some(problem) = found.errors.first() {
        return Err(invalid(&problem.origin));
    }
    let entries = found.items.iter().flat_map(|document| items(&document.value["repositories"]));
    Ok(entries.map(|entry| (text(&entry["name"]).to_owned(), grant(entry))).collect())
}

fn grant(entry: &Value) -> Grant {
    // A file that is gone must not fail the other repositories. This one's server will refuse the connection.
    let file = |key: &str| fs::read(text(&entry[key])).unwrap_or_default();
    let word =
        |key: &str| entry[key].as_number().map_or_else(|| text(&entry[key]).to_owned(), ToString::to_string);
    let identity = [file("certFile"), file("keyFile")].into_iter().filter(|part| !part.is_empty());
    Grant {
        address: word("url"),
        login: Some(word("username"))
            .filter(|user| !user.is_empty())
            .map(|user| Login::Password(user, word("password"))),
        tls: Tls {
            authorities: file("caFile"),
            identity: Vec::from_iter(identity).join(&b'\n'),
            is_unverified: entry["insecure_skip_tls_verify"] == true,
        },
        follows_index: entry["pass_credentials_all"] == true,
    }
}

pub(super) fn unreadable(file: &Path, error: &std::io::Error) -> Error {
    Error::Credentials(format!("{}: {error}", file.display()))
}
