//! `robotsd export`, and the download that all exports share. An export that is cut short never looks whole.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use indicatif::HumanBytes;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder, Response};

use super::client::{Client, Connection};
use super::history::Filter;
use super::progress::Progress;
use super::whole_file::{self, WholeFile, has_extension};
use super::{Status, terminal, values};
use crate::base::time::Moment;
use crate::service::history::{Format, WHOLE_UNTIL_HEADER};

/// Ends a stream that cannot be taken back. No reader of JSON Lines or WARC accepts it.
const CUT_MARK: &str = "\nrobotsd: THIS EXPORT IS INCOMPLETE\n";

#[derive(Args)]
pub struct ExportCommand {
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

impl ExportCommand {
    pub fn run(self) -> anyhow::Result<Status> {
        let client = self.connection.open()?;
        let output = whole_file::named(self.output.as_deref());
        let format = self.format.unwrap_or(if has_extension(output, "warc") { Format::Warc } else { Format::Jsonl });
        let is_shown = format == Format::Warc && output.is_none() && io::stdout().is_terminal();
        ensure!(!is_shown, "a WARC holds the raw bytes of sites; pass --output FILE, or redirect it");
        let request = client.request(Method::GET, "/v1/export").query(&self.filter).query(&[("format", format)]);
        save(&client, request, format, output).map(|()| Status::Yes)
    }
}

/// Writes an export to a file or to standard output, and says where the next one should start.
pub fn save(client: &Client, request: RequestBuilder, format: Format, output: Option<&Path>) -> anyhow::Result<()> {
    ensure!(!has_extension(output, "gz"), "the export is not compressed; leave off .gz, or pipe it through gzip");
    let file = output.map(WholeFile::create).transpose()?;
    let download = Download::start(client, request, format)?;
    let whole_until = download.whole_until;
    if let Some(mut file) = file {
        download.read(|bytes| file.write(bytes))?;
        file.finish()?;
    } else if let Err(error) = download.read(|bytes| terminal::print(bytes)) {
        terminal::print(CUT_MARK)?;
        return Err(error);
    }
    if let Some(time) = whole_until {
        terminal::note(format_args!("The export is whole up to {time}. Start the next one with --since {time}"));
    }
    Ok(())
}

/// An export that the service has begun to send.
pub struct Download<'a> {
    pub whole_until: Option<Moment>,
    client: &'a Client,
    response: Response,
    format: Format,
}

impl<'a> Download<'a> {
    pub fn start(client: &'a Client, request: RequestBuilder, format: Format) -> anyhow::Result<Self> {
        let response = client.send(request)?;
        let expected = format!("application/{}", values::name(format));
        if response.headers().get(CONTENT_TYPE).is_none_or(|media_type| *media_type != expected) {
            return Err(client.not_robotsd("an unknown reply"));
        }
        let whole_until = response.headers().get(WHOLE_UNTIL_HEADER).and_then(|time| time.to_str().ok()?.parse().ok());
        Ok(Self { whole_until, client, response, format })
    }

    /// Passes on all of it. JSON Lines come in whole lines.
    pub fn read(mut self, mut write: impl FnMut(&[u8]) -> anyhow::Result<()>) -> anyhow::Result<()> {
        const CUT: &str = "the export was cut short";
        let progress = Progress::new(None);
        let mut pending = Vec::new();
        let mut size = 0;
        while let Some(chunk) = self.client.chunk(&mut self.response).context(CUT)? {
            let bytes = if self.format == Format::Jsonl { whole_lines(&mut pending, &chunk) } else { chunk };
            size += bytes.len() as u64;
            progress.set_message(HumanBytes(size).to_string());
            progress.suspend(|| write(&bytes))?;
        }
        if pending.is_empty() { Ok(()) } else { Err(self.client.not_robotsd("half a record").context(CUT)) }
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
