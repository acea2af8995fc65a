//! The progress of the sandbox's downloads.

use std::collections::HashMap;

use indicatif::{HumanBytes, ProgressBar};
use moorline_sandbox::Progress;
use parking_lot::Mutex;

use super::{Console, Text, style};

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
            let bar = bars
                .entry(package)
                .or_insert_with(|| console.bar("[{bar:30}] {bytes}/{total_bytes} {wide_msg}"));
            bar.set_message(package);
            bar.set_length(total);
            bar.set_position(done);
        }
    }
}
