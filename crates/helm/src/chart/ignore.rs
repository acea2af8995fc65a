//! `.helmignore`.

use moorline_manifest::{Origin, Problem};

use crate::glob::{Dialect, Glob};

/// Editors leave hidden files beside templates.
const ALWAYS: &str = "templates/.?*";
const MAX_RULES: usize = 1000;

/// Which files of a chart's directory are no part of the chart. Only the outermost chart's rules count.
pub struct Ignore(Vec<Rule>);

struct Rule {
    glob: Glob,
    is_negated: bool,
    is_for_directories: bool,
    is_for_whole_path: bool,
}

impl Ignore {
    /// The name of the file that holds the rules.
    pub const FILE_NAME: &str = ".helmignore";

    /// Reads that file, which may be empty.
    pub fn parse(text: &str, file: &Origin) -> Result<Self, Problem> {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim).chain([ALWAYS]));
        let rules = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).enumerate();
        let read = |(count, (number, line))| {
            let problem = |message: &str| Problem::new(file.at_line(number), message);
            if count > MAX_RULES {
                return Err(problem(&format!("the file has more than the limit of {MAX_RULES} rules")));
            }
            Rule::parse(line)
                .ok_or_else(|| problem("the pattern is not valid; Helm has *, ? and [a-z] here, and no **"))
        };
        rules.map(read).collect::<Result<_, _>>().map(Self)
    }

    /// Whether a path within the chart is left out.
    pub fn ignores(&self, path: &str, is_directory: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        // Unlike in git, `!` takes nothing back. It ignores all that does not match.
        self.0.iter().any(|rule| {
            let subject = if rule.is_for_whole_path { path } else { name };
            rule.is_negated != ((is_directory || !rule.is_for_directories) && rule.glob.matches(subject))
        })
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let pattern =
            Some(line.strip_prefix('!').unwrap_or(line)).filter(|pattern| !pattern.contains("**"))?;
        let pattern = pattern.strip_suffix('/').unwrap_or(pattern);
        Some(Self {
            glob: Glob::parse(pattern.strip_prefix('/').unwrap_or(pattern), Dialect::Ignore)?,
            is_negated: line.starts_with('!'),
            is_for_directories: line.ends_with('/'),
            is_for_whole_path: pattern.contains('/'),
        })
    }
}
