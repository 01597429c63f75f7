//! `robotsd keygen`: a key with which a crawler signs its requests.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use tempfile::NamedTempFile;

use super::{Status, terminal};
use crate::model::signing::SigningKey;

#[derive(Args)]
pub struct Keygen {
    /// Where to write the private key. The file must not exist
    file: PathBuf,
}

impl Keygen {
    /// Prints the key's id.
    pub fn run(self) -> anyhow::Result<Status> {
        let shown = self.file.display();
        ensure!(!self.file.exists(), "{shown} exists, and a key that is replaced is lost; choose another name");
        let pem = SigningKey::generate_pem();
        write_secret(&self.file, &pem).with_context(|| format!("cannot write {shown}"))?;
        terminal::note(format_args!(
            "Wrote {shown}. Give it as a signing_key in ROBOTSD_CRAWLERS_FILE. Its key id is:"
        ));
        terminal::print(format!("{}\n", SigningKey::from_pem(&pem)?.id()))?;
        Ok(Status::Yes)
    }
}

/// Only its owner can read a temporary file, and it gets its name only when it is whole.
fn write_secret(path: &Path, text: &str) -> anyhow::Result<()> {
    let mut file = NamedTempFile::new_in(std::path::absolute(path)?.parent().context("it has no folder")?)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    Ok(())
}
