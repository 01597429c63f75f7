//! Files and standard input, compressed or not.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, IsTerminal, Read};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

const GZIP_MAGIC: &[u8] = b"\x1F\x8B";
/// The second starts the skippable frame that `pzstd` writes first.
const ZSTD_MAGICS: [&[u8]; 2] = [b"\x28\xB5\x2F\xFD", b"\x50\x2A\x4D\x18"];
/// The first bytes of the formats that are not read, each with its name and a command that unpacks it.
const OTHER_COMPRESSIONS: [(&[u8], &str, &str); 6] = [
    (b"BZh", "bzip2", "bzip2 -dc"),
    (b"\xFD7zX", "xz", "xz -dc"),
    (b"\x04\x22\x4D\x18", "lz4", "lz4 -dc"),
    (b"\x1F\x9D", "compress", "uncompress -c"),
    (b"7z\xBC\xAF", "7z", "7z x -so"),
    (b"PK\x03\x04", "zip (save a workbook as CSV)", "unzip -p"),
];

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
        let bytes = match self {
            Self::Stdin => decompress(counter.wrap_read(io::stdin())),
            Self::File(path) => File::open(path).and_then(|file| decompress(counter.wrap_read(file))),
        };
        bytes.with_context(|| self.unreadable())
    }

    /// Its first `limit` bytes, and one more if it goes on.
    pub fn read_past(&self, limit: usize) -> anyhow::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut reader = self.open(&ProgressBar::hidden())?.take(limit as u64 + 1);
        reader.read_to_end(&mut bytes).with_context(|| self.unreadable())?;
        Ok(bytes)
    }

    /// The context of an error in reading it.
    fn unreadable(&self) -> String {
        format!("cannot read {self}")
    }
}

/// Undoes gzip and zstd, which are told by their first bytes. It does so twice, since servers compress files that are
/// compressed already.
pub fn decompress(bytes: impl Read + 'static) -> io::Result<Box<dyn Read>> {
    decompress_once(decompress_once(bytes)?)
}

fn decompress_once(mut bytes: impl Read + 'static) -> io::Result<Box<dyn Read>> {
    let mut start = Vec::new();
    bytes.by_ref().take(4).read_to_end(&mut start)?;
    if let Some((_, name, command)) = OTHER_COMPRESSIONS.iter().find(|(magic, ..)| start.starts_with(magic)) {
        return Err(io::Error::other(format!("it is compressed with {name}; pipe it through `{command}`")));
    }
    let is_gzip = start.starts_with(GZIP_MAGIC);
    let is_zstd = ZSTD_MAGICS.contains(&start.as_slice());
    let bytes = Cursor::new(start).chain(bytes);
    if is_gzip {
        Ok(Box::new(MultiGzDecoder::new(bytes)))
    } else if is_zstd {
        Ok(Box::new(zstd::Decoder::new(bytes)?))
    } else {
        Ok(Box::new(bytes))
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
