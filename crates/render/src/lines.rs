//! Generated text that knows which line of its source each of its lines comes from.

/// Text built piece by piece from a template.
#[derive(Default)]
pub(crate) struct Mapped {
    text: String,
    newlines: usize,
    /// Runs, because an entry for each line could take many times the memory of the text.
    runs: Vec<Run>,
    next_line: usize,
}

/// Lines of the text, from `first` up to the next run, whose lines in the source are `step` apart.
struct Run {
    first: usize,
    source: usize,
    step: usize,
}

impl Run {
    fn source_line(&self, line: usize) -> usize {
        self.source + (line - self.first) * self.step
    }
}

impl Mapped {
    /// Appends text that stands in the source as it is, from `line` on.
    pub(crate) fn push_copied(&mut self, text: &str, line: usize) {
        self.push(text, line, 1);
    }

    /// Appends text that an expression on `line` produced.
    pub(crate) fn push_generated(&mut self, text: &str, line: usize) {
        self.push(text, line, usize::from(!text.contains('\n')));
    }

    fn push(&mut self, text: &str, line: usize, step: usize) {
        let (lines_before, newlines) = (self.lines(), text.bytes().filter(|&byte| byte == b'\n').count());
        // A line belongs to the piece that starts it.
        let source = if lines_before > self.newlines { line + step } else { line };
        self.text.push_str(text);
        self.newlines += newlines;
        self.next_line = line + newlines * step;

        let first = lines_before + 1;
        let goes_on =
            self.runs.last().is_some_and(|run| (run.step, run.source_line(first)) == (step, source));
        if self.lines() >= first && !goes_on {
            self.runs.push(Run { first, source, step });
        }
    }

    fn lines(&self) -> usize {
        self.newlines + usize::from(!self.text.is_empty() && !self.text.ends_with('\n'))
    }

    /// The line of the source at which the last piece ended.
    pub(crate) fn next_line(&self) -> usize {
        self.next_line.max(1)
    }

    /// The line of the source that made `line` of the text. Both count from 1.
    pub(crate) fn source_line(&self, line: usize) -> usize {
        let line = line.max(1);
        let run = self.runs[..self.runs.partition_point(|run| run.first <= line)].last();
        run.filter(|_| line <= self.lines()).map_or_else(|| self.next_line(), |run| run.source_line(line))
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_has_the_source_of_its_first_character() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..1000 {
            let (mut mapped, mut expected, mut previous) = (Mapped::default(), Vec::new(), '\n');
            for _ in 0..6 {
                let text = ["", "a", "\n", "a\n", "\na", "a\n\nb"][random.usize(..6)];
                let (mut line, is_copied) = (random.usize(1..4), random.bool());
                (if is_copied { Mapped::push_copied } else { Mapped::push_generated })(
                    &mut mapped,
                    text,
                    line,
                );
                for c in text.chars() {
                    expected.extend((previous == '\n').then_some(line));
                    line += usize::from(is_copied && c == '\n');
                    previous = c;
                }
                assert_eq!(mapped.source_line(expected.len() + 1), line);
            }
            assert_eq!(
                (1..=expected.len()).map(|line| mapped.source_line(line)).collect::<Vec<_>>(),
                expected
            );
        }
    }
}
