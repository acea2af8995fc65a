//! A result as a comment for a pull request.
//!
//! Whatever comes from a manifest or a cluster stands in a code block, where it cannot link, mention or format.

use moorline_project::{Goal, Outcome};

use super::{
    Text,
    changes::{Changes, Level, Line, Mark},
    human, style,
};
use crate::follow::Conclusion;

/// GitHub takes comments of up to 65,536 characters. The rest is room for headings.
const MOST_QUOTED: usize = 55_000;

pub(crate) fn comment(conclusion: &Conclusion) -> String {
    let mut comment = Comment { text: String::new(), room: MOST_QUOTED };
    // Errors and objects come before fields, which are the first to go if there is too much.
    if !conclusion.errors.is_empty() {
        comment.text += "### moorline: errors\n\n";
        let errors: Text = conclusion.errors.iter().map(|error| error.text(true)).collect();
        comment.quote("text", &errors);
    }
    let mut details = Vec::new();
    for outcome in &conclusion.outcomes {
        let Outcome { subject, report, .. } = &**outcome;
        let changes = report.plan.as_ref().map(|plan| Changes { plan, report: Some(report) });
        let headline = match (changes, conclusion.goal) {
            (None, _) => human::absence(outcome).unwrap_or_else(|| "no plan could be made".to_owned()),
            (Some(changes), Goal::Preview(_) | Goal::PreviewDelete) => changes.headline(),
            (Some(_), goal) => human::counts(goal, report),
        };
        comment.text +=
            &format!("### {} on {}\n\n{headline}\n\n", code(subject.app.name()), code(&subject.cluster));
        let lines = changes.map(Changes::lines).unwrap_or_default();
        comment
            .quote("diff", &lines.iter().filter(|line| line.level == Level::Object).map(diff_line).collect());
        let warning = |warning| Text::line(style::PLAIN, format_args!("warning: {warning}"));
        comment.quote("text", &report.warnings.iter().map(warning).collect());
        if lines.iter().any(|line| line.level != Level::Object) {
            details.push((subject.app.name(), lines));
        }
    }
    for (app, lines) in details {
        comment.text += &format!("<details><summary>Fields that change in {app}</summary>\n\n");
        comment.quote("diff", &lines.iter().map(diff_line).collect());
        comment.text += "</details>\n\n";
    }
    comment.text
}

struct Comment {
    text: String,
    room: usize,
}

impl Comment {
    /// Adds a code block, with as many of the lines as there is room for.
    fn quote(&mut self, language: &str, text: &Text) {
        let text = text.without_style();
        let mut lines = text.split_inclusive('\n').peekable();
        let mut block = String::new();
        while let Some(line) = lines.next_if(|line| block.len() + line.len() <= self.room) {
            block += line;
        }
        self.room -= block.len();
        if !block.is_empty() {
            let fence = fence(&block, 3);
            self.text += &format!("{fence}{language}\n{block}{fence}\n\n");
        }
        if let left @ 1.. = lines.count() {
            self.text += &format!("{left} more lines do not fit in a comment.\n\n");
        }
    }
}

fn diff_line(Line { level, mark, text }: &Line) -> Text {
    let sign = match mark {
        Mark::Added => '+',
        Mark::Changed => '!',
        Mark::Removed => '-',
        Mark::Same => ' ',
    };
    let indent = match level {
        Level::Object => 1,
        Level::Field => 5,
        Level::Value => 7,
    };
    Text::line(style::PLAIN, format_args!("{sign}{:indent$}{text}", ""))
}

fn code(text: &str) -> String {
    let text = Text::default().push(text).without_style();
    let (fence, padding) = (fence(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// More backticks than `content` has in a row, so that it cannot end its own quotation.
fn fence(content: &str, at_least: usize) -> String {
    let longest = content.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(at_least.max(longest + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quoted(room: usize, lines: &[&str]) -> String {
        let mut comment = Comment { text: String::new(), room };
        comment.quote("text", &lines.iter().map(|line| Text::line(style::BAD, line)).collect());
        comment.text
    }

    #[test]
    fn text_cannot_end_its_quotation() {
        assert_eq!(quoted(100, &["````", "@all"]), "`````text\n````\n@all\n`````\n\n");
        assert_eq!(code("`a\n# b"), "`` `a\\n# b ``");
    }

    #[test]
    fn what_does_not_fit_is_counted() {
        assert_eq!(
            quoted(5, &["one", "two", "three"]),
            "```text\none\n```\n\n2 more lines do not fit in a comment.\n\n"
        );
    }
}
