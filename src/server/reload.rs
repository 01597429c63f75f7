//! Loads files again while the service runs: on SIGHUP, and when they have changed.

use std::path::PathBuf;
use std::time::Duration;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::task::block_in_place;

use super::signals::Hangups;
use crate::base::digest::Digest;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// What each file holds. Contents are compared, since a copy or a swapped link may keep a file's size and time.
type Contents = Vec<Option<Digest>>;

/// Files that are loaded together.
pub struct WatchedFiles {
    paths: Vec<PathBuf>,
    last_loaded: Contents,
    last_polled: Contents,
}

impl WatchedFiles {
    /// Call this before the files are first loaded, so that no change can fall in between.
    pub fn new(paths: Vec<PathBuf>) -> Self {
        let contents = read_contents(&paths);
        Self { paths, last_loaded: contents.clone(), last_polled: contents }
    }

    /// A change counts once it has lasted from one poll to the next, so that a half-written file is not loaded.
    fn poll_for_change(&mut self) -> bool {
        let contents = read_contents(&self.paths);
        let has_settled = contents == self.last_polled;
        self.last_polled = contents;
        has_settled && self.last_polled != self.last_loaded
    }
}

/// Reading a pipe would use up what it holds, so only plain files are read.
fn read_contents(paths: &[PathBuf]) -> Contents {
    let read = |path: &PathBuf| if path.is_file() { std::fs::read(path).ok() } else { None };
    paths.iter().map(|path| read(path).map(|bytes| Digest::of(&bytes))).collect()
}

struct Reloadable {
    name: &'static str,
    files: WatchedFiles,
    load: Box<dyn Fn() -> anyhow::Result<()> + Send>,
    has_failed: Gauge,
}

impl Reloadable {
    fn reload(&mut self) {
        self.files.last_loaded = read_contents(&self.files.paths);
        let result = (self.load)();
        self.has_failed.set(result.is_err().into());
        match result {
            Ok(()) => tracing::info!("reloaded the {}", self.name),
            Err(error) => tracing::error!(error = format!("{error:#}"), "kept the old {}", self.name),
        }
    }
}

pub struct Reloader {
    reloadables: Vec<Reloadable>,
    failures: Family<[(&'static str, &'static str); 1], Gauge>,
    hangups: Hangups,
}

impl Reloader {
    /// From this call on, SIGHUP no longer ends the process.
    pub fn new(registry: &mut Registry) -> std::io::Result<Self> {
        let failures = Family::default();
        registry.register("reload_failed", "1 while a changed file is unusable", failures.clone());
        Ok(Self { reloadables: Vec::new(), failures, hangups: Hangups::new()? })
    }

    /// `load` reads the files and puts them in use. If it fails, it must have changed nothing.
    pub fn add(
        &mut self,
        name: &'static str,
        files: WatchedFiles,
        load: impl Fn() -> anyhow::Result<()> + Send + 'static,
    ) {
        let has_failed = self.failures.get_or_create_owned(&[("file", name)]);
        self.reloadables.push(Reloadable { name, files, load: Box::new(load), has_failed });
    }

    pub async fn run(mut self) {
        loop {
            let is_hangup = tokio::time::timeout(POLL_INTERVAL, self.hangups.next()).await.is_ok();
            if is_hangup {
                tracing::info!(reloadable = self.reloadables.len(), "received SIGHUP");
            }
            for reloadable in &mut self.reloadables {
                block_in_place(|| {
                    if is_hangup || reloadable.files.poll_for_change() {
                        reloadable.reload();
                    }
                });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_still_being_written_has_not_changed_yet() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut watched = WatchedFiles::new(vec![file.path().into()]);
        let changes = ["", "a", "ab", "ab"].map(|text| {
            std::fs::write(&file, text).unwrap();
            watched.poll_for_change()
        });
        assert_eq!(changes, [false, false, false, true]);
    }
}
