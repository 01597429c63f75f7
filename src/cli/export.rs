//! `robotsd export`: the history with its files. An export that is cut short never looks whole.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use indicatif::HumanBytes;
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;

use super::client::{Client, Connection};
use super::history::Filter;
use super::progress::Progress;
use super::{Status, terminal, values};
use crate::base::time::Moment;
use crate::service::history::{Format, WHOLE_UNTIL_HEADER};

/// Ends a stream that cannot be taken back. No reader of JSON Lines or WARC accepts it.
const CUT_MARK: &str = "\nrobotsd: THIS EXPORT IS INCOMPLETE\n";

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    filter: Filter,

    /// By default warc if the output's name ends in .warc, and otherwise jsonl
    #[arg(long)]
    format: Option<Format>,

    /// Write to this file, which appears only once it is whole. By default, standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    connection: Connection,
}

struct Download {
    size: u64,
    whole_until: Option<Moment>,
}

impl Export {
    pub fn run(self) -> anyhow::Result<Status> {
        let client = self.connection.open()?;
        let output = self.output.as_deref().filter(|path| *path != Path::new("-"));
        let ends_in =
            |wanted: &str| output.and_then(Path::extension).is_some_and(|end| end.eq_ignore_ascii_case(wanted));
        ensure!(!ends_in("gz"), "the export is not compressed; leave off .gz, or pipe it through gzip");
        let format = self.format.unwrap_or(if ends_in("warc") { Format::Warc } else { Format::Jsonl });
        let download = match output {
            Some(path) => self.save(&client, format, path)?,
            None => {
                let is_shown = format == Format::Warc && io::stdout().is_terminal();
                ensure!(!is_shown, "a WARC holds the raw bytes of sites; pass --output FILE, or redirect it");
                self.download(&client, format, |bytes| terminal::print(bytes))?
            }
        };
        if let Some(time) = download.whole_until {
            terminal::note(format_args!("The export is whole up to {time}. Start the next one with --since {time}"));
        }
        Ok(Status::Yes)
    }

    fn save(&self, client: &Client, format: Format, path: &Path) -> anyhow::Result<Download> {
        let path = &path.canonicalize().unwrap_or(path.to_owned());
        let unwritable = || format!("cannot write {}", path.display());
        ensure!(
            path.is_file() || !path.exists(),
            "{} is not a regular file; name one, or redirect the output",
            path.display()
        );
        // Even a process that is killed leaves only a file whose name says what it is.
        let mut builder = tempfile::Builder::new();
        let prefix = path.with_added_extension("partial-");
        builder.prefix(prefix.file_name().with_context(unwritable)?);
        let create = |partial: &Path| File::create_new(partial);
        let mut file = builder.make_in(path.parent().with_context(unwritable)?, create).with_context(unwritable)?;
        let download = self.download(client, format, |bytes| file.write_all(bytes).with_context(unwritable))?;
        file.as_file().sync_all().and_then(|()| fs::rename(file.path(), path)).with_context(unwritable)?;
        if io::stderr().is_terminal() {
            terminal::note(format_args!("Wrote {} to {}", HumanBytes(download.size), path.display()));
        }
        Ok(download)
    }

    fn download(
        &self,
        client: &Client,
        format: Format,
        mut write: impl FnMut(&[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<Download> {
        let progress = Progress::new(None);
        let request = client.request(Method::GET, "/v1/export").query(&self.filter).query(&[("format", format)]);
        let mut response = client.send(request)?;
        let expected = format!("application/{}", values::name(format));
        if response.headers().get(CONTENT_TYPE).is_none_or(|media_type| *media_type != expected) {
            return Err(client.not_robotsd("an unknown reply"));
        }
        let whole_until = response.headers().get(WHOLE_UNTIL_HEADER).and_then(|time| time.to_str().ok()?.parse().ok());
        let mut pending = Vec::new();
        let mut size = 0;
        let end = loop {
            let chunk = match client.chunk(&mut response) {
                Ok(Some(chunk)) => chunk,
                Ok(None) if pending.is_empty() => return Ok(Download { size, whole_until }),
                Ok(None) => break client.not_robotsd("half a record"),
                Err(error) => break error,
            };
            let bytes = if format == Format::Jsonl { whole_lines(&mut pending, &chunk) } else { chunk };
            size += bytes.len() as u64;
            progress.set_message(HumanBytes(size).to_string());
            progress.suspend(|| write(&bytes))?;
        };
        progress.suspend(|| write(CUT_MARK.as_bytes()))?;
        Err(end.context("the export was cut short"))
    }
}

/// The lines that `chunk` completes, in ASCII, since they quote the headers of sites.
fn whole_lines(pending: &mut Vec<u8>, chunk: &[u8]) -> Vec<u8> {
    let Some(last) = memchr::memrchr(b'\n', chunk) else {
        pending.extend(chunk);
        return Vec::new();
    };
    let (ending, rest) = chunk.split_at(last + 1);
    let lines = [pending.as_slice(), ending].concat();
    *pending = rest.to_vec();
    terminal::ascii_json(String::from_utf8_lossy(&lines).into_owned()).into_bytes()
}
