//! Files and standard input, gzipped or not.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, IsTerminal, Read};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

const GZIP_MAGIC: [u8; 2] = [0x1F, 0x8B];

/// Where bytes come from. As an argument, `-` is standard input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    Stdin,
    File(PathBuf),
}

impl From<OsString> for Input {
    fn from(argument: OsString) -> Self {
        if argument == "-" { Self::Stdin } else { Self::File(argument.into()) }
    }
}

impl Input {
    /// Standard input, for a command that was given no `what`. It does not wait at a keyboard unless asked to.
    pub fn piped(what: &str) -> anyhow::Result<Self> {
        ensure!(!io::stdin().is_terminal(), "give {what}, or pipe the input in; see --help");
        Ok(Self::Stdin)
    }

    /// Its size, if it is a regular file.
    pub fn size(&self) -> Option<u64> {
        let Self::File(path) = self else { return None };
        path.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    }

    /// Opens it. `counter` advances by the bytes read before decompression.
    pub fn open(&self, counter: &ProgressBar) -> anyhow::Result<Box<dyn Read>> {
        let open = || -> io::Result<Box<dyn Read>> {
            let mut bytes = counter.wrap_read::<Box<dyn Read>>(match self {
                Self::Stdin => Box::new(io::stdin()),
                Self::File(path) => Box::new(File::open(path)?),
            });
            let mut start = Vec::new();
            bytes.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut start)?;
            let (is_gzip, bytes) = (start == GZIP_MAGIC, Cursor::new(start).chain(bytes));
            Ok(if is_gzip { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) })
        };
        open().with_context(|| self.unreadable())
    }

    /// Its first `limit` bytes, and one more if it goes on.
    pub fn read_past(&self, limit: usize) -> anyhow::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut reader = self.open(&ProgressBar::hidden())?.take(limit as u64 + 1);
        reader.read_to_end(&mut bytes).with_context(|| self.unreadable())?;
        Ok(bytes)
    }

    /// The context of an error in reading it.
    pub fn unreadable(&self) -> String {
        format!("cannot read {self}")
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdin => f.write_str("stdin"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}
