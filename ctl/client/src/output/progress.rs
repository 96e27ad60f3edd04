//! What a long command is waiting for.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::{Output, text};

/// A spinner on stderr while that is a terminal, and nothing otherwise. It is wiped when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(output: &Output, message: &str) -> Self {
        let bar = if output.is_json() { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        if !bar.is_hidden() {
            if let Ok(style) = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}") {
                bar.set_style(style);
            }
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        let progress = Self(bar);
        progress.say(message);
        progress
    }

    pub fn say(&self, message: &str) {
        self.0.set_message(text::line(message));
    }

    pub fn is_hidden(&self) -> bool {
        self.0.is_hidden()
    }

    /// Keeps the spinner out of the way of what `print` prints.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
