//! The dependencies that a chart declares and does not bring along.

use moorline_manifest::{Origin, decode, field::items};

use super::{Chart, checked, is_in_range, within};
use crate::error::{Error, Result};

/// A subchart that is not in `charts/`.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Missing {
    /// Its own name, and not its alias.
    pub name: String,
    /// As the chart gives it.
    pub repository: String,
    /// The version that `Chart.lock` has, or else the range that is declared.
    pub version: String,
    /// The file that declares it.
    pub origin: Origin,
}

impl Chart {
    /// What `helm dependency build` would add.
    pub fn missing(&self) -> Result<Vec<Missing>> {
        let declared = self.metadata.dependencies.iter().flatten().filter(|it| !it.repository.is_empty());
        let mut missing = Vec::new();
        for dependency in
            declared.filter(|it| self.subcharts.iter().all(|chart| chart.metadata.name != it.name))
        {
            let one = Missing {
                name: dependency.name.clone(),
                repository: dependency.repository.clone(),
                version: self
                    .locked(&dependency.name, &dependency.version)?
                    .unwrap_or_else(|| dependency.version.clone()),
                origin: within(&self.origin, Self::FILE_NAME),
            };
            if !missing.contains(&one) {
                missing.push(one);
            }
        }
        Ok(missing)
    }

    /// Adds one of those.
    pub fn add_subchart(&mut self, subchart: Self) {
        self.subcharts.push(subchart);
    }

    fn locked(&self, name: &str, range: &str) -> Result<Option<String>> {
        let Some(file) = &self.lock else { return Ok(None) };
        let origin = within(&self.origin, &file.path);
        let documents = checked(self.reader.documents(decode(&file.content, &origin)?, &origin))?;
        let entries = documents.iter().flat_map(|document| items(&document.value["dependencies"]));
        let mut versions =
            entries.filter(|entry| entry["name"] == name).filter_map(|entry| entry["version"].as_str());
        match versions.find(|version| *version == range || is_in_range(version, range)) {
            Some(version) => Ok(Some(version.to_owned())),
            None => Err(Error::invalid(
                &origin,
                format_args!(
                    "it has no version of {name} that the chart allows; run `helm dependency update`"
                ),
            )),
        }
    }
}
