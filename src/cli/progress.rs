//! A bar on standard error, for work that turns out to be long.

use std::io::{self, IsTerminal};
use std::ops::Deref;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::input::Input;

/// Work that ends sooner shows no bar.
const QUIET_START: Duration = Duration::from_millis(500);

/// A bar that is cleared when it is dropped. Print through its `suspend`.
pub struct Progress(ProgressBar);

impl Progress {
    /// Counts the bytes of these inputs.
    pub fn reading(inputs: &[Input]) -> Self {
        match inputs.contains(&Input::Stdin) && io::stdin().is_terminal() {
            true => Self(ProgressBar::hidden()),
            false => Self::new(inputs.iter().map(Input::size).sum::<Option<u64>>().filter(|&size| size > 0)),
        }
    }

    /// Counts up to `total`, or spins if that is unknown.
    pub fn new(total: Option<u64>) -> Self {
        let template = match total {
            Some(_) => "{spinner:.cyan} {bar:30.cyan/dim} {percent:>3}%  {elapsed}  {msg}",
            None => "{spinner:.cyan} {elapsed}  {msg}",
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("━╸─");
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden()).with_style(style);
        if io::stderr().is_terminal() {
            let bar = bar.clone();
            std::thread::spawn(move || {
                std::thread::sleep(QUIET_START);
                if !bar.is_finished() {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    bar.enable_steady_tick(Duration::from_millis(100));
                }
            });
        }
        Self(bar)
    }
}

impl Deref for Progress {
    type Target = ProgressBar;

    fn deref(&self) -> &ProgressBar {
        &self.0
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
