//! A zip archive that is written one entry after another.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};

use anyhow::Context;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

const UNWRITABLE: &str = "cannot write the archive";

pub struct Archive<'a> {
    zip: ZipWriter<BufWriter<&'a File>>,
    options: SimpleFileOptions,
}

impl<'a> Archive<'a> {
    pub fn new(file: &'a File) -> Self {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
        Self { zip: ZipWriter::new(BufWriter::new(file)), options: options.last_modified_time(local_time()) }
    }

    pub fn add(&mut self, name: &str, bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
        let bytes = bytes.as_ref();
        self.copy(name, bytes, bytes.len() as u64)
    }

    pub fn add_file(&mut self, name: &str, mut file: &File) -> anyhow::Result<()> {
        file.rewind()?;
        self.copy(name, file, file.metadata()?.len())
    }

    fn copy(&mut self, name: &str, mut content: impl Read, size: u64) -> anyhow::Result<()> {
        // Not every program reads the format for large entries, so only those that need it get it.
        let options = self.options.large_file(size > i32::MAX as u64);
        self.zip.start_file(name, options).context(UNWRITABLE)?;
        io::copy(&mut content, &mut self.zip).map(drop).context(UNWRITABLE)
    }

    pub fn finish(self) -> anyhow::Result<()> {
        self.zip.finish().context(UNWRITABLE)?.flush().context(UNWRITABLE)
    }
}

/// A zip archive's times have no zone, and are shown as local ones.
fn local_time() -> DateTime {
    let now = TimeZone::system().to_datetime(Timestamp::now());
    let [month, day, hour, minute] = [now.month(), now.day(), now.hour(), now.minute()].map(i8::unsigned_abs);
    DateTime::from_date_and_time(now.year().unsigned_abs(), month, day, hour, minute, 0).unwrap_or_default()
}

/// A host or an origin as a name that every file system takes.
pub fn file_name(site: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || matches!(character, '.' | '-');
    site.replace("://", "_").replace(|character| !is_plain(character), "_")
}
