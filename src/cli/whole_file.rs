//! An output file that appears only once it is whole.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

/// It is written under a name that says `partial`, which is all that even a killed process leaves.
pub struct WholeFile {
    partial: NamedTempFile,
    path: PathBuf,
}

impl WholeFile {
    pub fn create(path: &Path) -> anyhow::Result<Self> {
        let path = path.canonicalize().unwrap_or(path.to_owned());
        ensure!(
            path.is_file() || !path.exists(),
            "{} is not a regular file; name one, or redirect the output",
            path.display()
        );
        let prefix = path.with_added_extension("partial-");
        let folder = path.parent().with_context(|| unwritable(&path))?;
        let partial = tempfile::Builder::new()
            .prefix(prefix.file_name().with_context(|| unwritable(&path))?)
            .make_in(folder, |partial| File::create_new(partial))
            .with_context(|| unwritable(&path))?;
        Ok(Self { partial, path })
    }

    pub fn as_file(&self) -> &File {
        self.partial.as_file()
    }

    pub fn write(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        self.partial.write_all(bytes).with_context(|| unwritable(&self.path))
    }

    /// Gives the file its name, in place of any that had it.
    pub fn finish(self) -> anyhow::Result<()> {
        self.as_file().sync_all().with_context(|| unwritable(&self.path))?;
        fs::rename(self.partial.path(), &self.path).with_context(|| unwritable(&self.path))
    }
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// The file that `--output` names. None stands for standard output, as does `-`.
pub fn named(output: Option<&Path>) -> Option<&Path> {
    output.filter(|path| *path != Path::new("-"))
}

pub fn has_extension(path: Option<&Path>, wanted: &str) -> bool {
    path.and_then(Path::extension).is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
