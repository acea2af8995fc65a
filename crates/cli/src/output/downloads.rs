//! The progress of downloads.

use std::collections::HashMap;

use indicatif::{HumanBytes, ProgressBar};
use moorline_render::net::Download;
use moorline_sandbox::Progress;
use parking_lot::Mutex;

use super::{Console, Text, style};

const BAR: &str = "[{bar:30}] {bytes}/{total_bytes} {wide_msg}";

/// A listener that draws a bar for each package at a terminal, and elsewhere prints a line.
pub(crate) fn display(console: &Console) -> impl Fn(Progress) + Send + Sync + 'static {
    let console = console.clone();
    let bars = Mutex::new(HashMap::<&str, ProgressBar>::new());
    move |Progress { package, done, total, .. }| {
        if done == 0 {
            let note = format!("downloading {package} ({}), this first time only", HumanBytes(total));
            console.err(Text::line(style::FAINT, note));
        }
        let mut bars = bars.lock();
        if done == total {
            bars.remove(package);
        } else if console.is_live() {
            let bar = bars.entry(package).or_insert_with(|| console.bar(BAR));
            bar.set_message(package);
            bar.set_length(total);
            bar.set_position(done);
        }
    }
}

/// A listener that draws a bar for each chart, index or file at a terminal.
pub(crate) fn of_sources(console: &Console) -> impl Fn(Download<'_>) + Send + Sync + 'static {
    let (console, bars) = (console.clone(), Mutex::new(HashMap::<String, ProgressBar>::new()));
    move |Download { name, done, total, has_ended, .. }| {
        let mut bars = bars.lock();
        if has_ended {
            bars.remove(name);
        } else if console.is_live() {
            // A URL is escaped, and so has no character that a terminal acts on.
            let bar =
                bars.entry(name.to_owned()).or_insert_with(|| console.bar(BAR).with_message(name.to_owned()));
            bar.set_length(total.unwrap_or(done));
            bar.set_position(done);
        }
    }
}
