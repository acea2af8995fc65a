//! Text for a terminal, in which nothing from a manifest or a cluster can act as a command.

use std::fmt::Display;

use anstyle::Style;

/// Styled lines. The only control characters in them are the styles and line ends asked for here.
#[derive(Clone, Debug, Default)]
pub(crate) struct Text(String);

impl Text {
    pub(crate) fn line(style: Style, content: impl Display) -> Self {
        let mut text = Self::default();
        text.styled(style, content).end();
        text
    }

    pub(crate) fn warning(message: impl Display) -> Self {
        let mut text = Self::default();
        text.styled(super::style::WARNING, "warning: ").quoted(&message.to_string());
        text
    }

    pub(crate) fn push(&mut self, content: impl Display) -> &mut Self {
        for character in content.to_string().chars() {
            if is_active(character) {
                self.0.extend(character.escape_default());
            } else {
                self.0.push(character);
            }
        }
        self
    }

    pub(crate) fn styled(&mut self, style: Style, content: impl Display) -> &mut Self {
        self.0 += &style.render().to_string();
        self.push(content);
        self.0 += &style.render_reset().to_string();
        self
    }

    pub(crate) fn end(&mut self) -> &mut Self {
        self.0.push('\n');
        self
    }

    /// Adds a message and ends the line. Any further lines get a margin, so that none can pass for ours.
    pub(crate) fn quoted(&mut self, message: &str) -> &mut Self {
        let mut lines = message.trim_end().lines();
        self.push(lines.next().unwrap_or_default()).end();
        lines.fold(self, |text, line| text.push("  | ").push(line).end())
    }

    pub(crate) fn append(&mut self, other: &Self) -> &mut Self {
        self.0 += &other.0;
        self
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn without_style(&self) -> String {
        anstream::adapter::strip_str(&self.0).to_string()
    }

    /// Rows in columns as wide as their widest cell.
    pub(crate) fn table<const N: usize>(rows: &[(Style, [String; N])]) -> Self {
        let width = |column: usize| rows.iter().map(|(_, cells)| cells[column].chars().count()).max();
        let widths: [_; N] = std::array::from_fn(|column| width(column).unwrap_or_default());
        let line = |(style, cells): &(Style, [String; N])| {
            // `format!` panics at a width over 65,535, and a cluster decides how long a cell is.
            let pad =
                |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width - cell.chars().count());
            let cells: Vec<_> = cells.iter().zip(widths).map(pad).collect();
            Self::line(*style, cells.join("  ").trim_end())
        };
        rows.iter().map(line).collect()
    }
}

impl FromIterator<Self> for Text {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

/// Whether a terminal would act on the character, or reorder the text around it.
pub(super) fn is_active(character: char) -> bool {
    character.is_control() && character != '\t'
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_shown_and_not_sent() {
        let text = Text::line(Style::new(), "a\x1b[2J\r\n\u{9b}\u{202e}é");
        assert_eq!(text.as_str(), "a\\u{1b}[2J\\r\\n\\u{9b}\\u{202e}é\n");
    }

    #[test]
    fn a_table_takes_cells_of_any_length() {
        let long = "x".repeat(70_000);
        let rows = [["é", &long], ["abc", ""]].map(|cells| (Style::new(), cells.map(str::to_owned)));
        assert_eq!(Text::table(&rows).as_str(), format!("é    {long}\nabc\n"));
    }

    #[test]
    fn further_lines_of_a_message_get_a_margin() {
        assert_eq!(Text::default().quoted("one\r\n::error::two\n").as_str(), "one\n  | ::error::two\n");
    }
}
