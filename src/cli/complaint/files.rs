//! The versions of a site's files that were in force during a period.

use std::collections::BTreeMap;

use anyhow::ensure;
use reqwest::Method;

use super::archive::{Archive, file_name};
use crate::base::digest::Digest;
use crate::base::time::Moment;
use crate::cli::client::Client;
use crate::cli::period::Period;
use crate::cli::terminal;
use crate::model::resource::{FileKind, Resource};
use crate::service::history::{Diff, FetchView};

/// What one URL, such as `https://www.example.com/robots.txt`, gave during the period.
pub struct FileHistory {
    pub url: String,
    /// Oldest first. The first may have been fetched before the period.
    pub versions: Vec<FileVersion>,
    /// How many fetches in the period got no definite answer.
    pub failures: u64,
}

/// A run of fetches with the same answer, which is a file or that there is none.
pub struct FileVersion {
    pub first: FetchView,
    pub last_confirmed: Moment,
    /// Where the file is in the archive.
    pub entry: Option<String>,
    /// How it differs from the version before, if it came during the period.
    pub change: Option<Diff>,
}

/// Adds the files, their changes and `fetches.jsonl`.
pub fn add(archive: &mut Archive, client: &Client, host: &str, period: Period) -> anyhow::Result<Vec<FileHistory>> {
    let records = records_in_force(client, host, period)?;
    archive.add("fetches.jsonl", records.values().flatten().map(terminal::json_line).collect::<String>())?;
    let mut histories = Vec::new();
    for (url, records) in records {
        let mut history = FileHistory { url, versions: Vec::new(), failures: 0 };
        for record in records.into_iter().filter(|record| !record.superseded) {
            if !record.definite {
                history.failures += u64::from(is_within(&record, period));
            } else if let Some(version) = history.versions.last_mut().filter(|_| record.changed == Some(false)) {
                version.last_confirmed = record.fetched_at;
            } else {
                history.versions.push(add_version(archive, client, record, period)?);
            }
        }
        histories.push(history);
    }
    Ok(histories)
}

fn is_within(record: &FetchView, period: Period) -> bool {
    period.since.is_none_or(|since| since <= record.fetched_at)
}

/// The records of each file's URL, oldest first. They start with its last definite answer before the period.
fn records_in_force(client: &Client, host: &str, period: Period) -> anyhow::Result<BTreeMap<String, Vec<FetchView>>> {
    let query = [("host", Some(host.to_owned())), ("until", period.until.map(|until| until.to_string()))];
    let mut by_url: BTreeMap<String, Vec<FetchView>> = BTreeMap::new();
    // Newest first, and to the very start: a file that was last fetched long ago shows nowhere else.
    for page in client.pages::<FetchView>("/v1/fetches", &query, usize::MAX) {
        for record in page? {
            let records = by_url.entry(Resource::new(&record.origin, record.file).url()).or_default();
            let has_start = records.last().is_some_and(|oldest| oldest.definite && !is_within(oldest, period));
            if !has_start {
                records.push(record);
            }
        }
    }
    by_url.values_mut().for_each(|records| records.reverse());
    Ok(by_url)
}

fn add_version(
    archive: &mut Archive,
    client: &Client,
    record: FetchView,
    period: Period,
) -> anyhow::Result<FileVersion> {
    let name = match record.file {
        FileKind::Robots => "robots.txt",
        FileKind::Tdmrep => "tdmrep.json",
    };
    let path = format!("{}/{}-{name}", file_name(&record.origin), record.id);
    let entry = record.sha256.is_some().then(|| format!("files/{path}"));
    if let Some(entry) = &entry {
        archive.add(entry, body(client, &record)?)?;
    }
    let mut change = None;
    if record.changed == Some(true) && is_within(&record, period) {
        let diff: Diff = client.call(client.request(Method::GET, &format!("/v1/fetches/{}/diff", record.id)))?;
        archive.add(&format!("changes/{path}.diff"), &diff.text)?;
        change = Some(diff);
    }
    Ok(FileVersion { last_confirmed: record.fetched_at, first: record, entry, change })
}

/// The exact bytes that a fetch got or confirmed.
fn body(client: &Client, record: &FetchView) -> anyhow::Result<Vec<u8>> {
    let mut response = client.send(client.request(Method::GET, &format!("/v1/fetches/{}/body", record.id)))?;
    let mut bytes = Vec::new();
    while let Some(chunk) = client.chunk(&mut response)? {
        bytes.extend(chunk);
    }
    let is_exact = record.sha256 == Some(Digest::of(&bytes).to_hex());
    ensure!(is_exact, "the file of fetch {} does not match its SHA-256; check for a gateway that alters it", record.id);
    Ok(bytes)
}
