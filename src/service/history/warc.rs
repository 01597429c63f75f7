//! Writes WARC 1.1 (ISO 28500).
//!
//! Files are `resource` records, not `response` records: we keep the decoded body and some headers, not the bytes
//! that crossed the wire.

use super::FetchView;
use crate::base::digest::Digest;
use crate::base::time::Moment;
use crate::model::resource::FileKind;

/// The `warcinfo` record that starts a file.
pub(super) fn opening(now: Moment) -> Vec<u8> {
    let fields = concat!("software: robotsd/", env!("CARGO_PKG_VERSION"), "\r\nformat: WARC File Format 1.1\r\n");
    let id = record_id(&format!("warcinfo {now} {}", fastrand::u64(..)));
    record("warcinfo", &id, now, "", "application/warc-fields", fields.as_bytes())
}

/// The records of one fetch of `url`. No header holds text from the site.
pub(super) fn records(url: &str, fetch: &FetchView, body: Option<&[u8]>) -> Vec<u8> {
    let id_of = |kind: &str| record_id(&format!("{kind} {url} {} {}", fetch.id, fetch.fetched_at));
    let file_id = id_of("resource");
    let mut headers = format!("WARC-Target-URI: {url}\r\n");
    let mut out = Vec::new();
    if let Some(body) = body {
        let content_type = if fetch.file == FileKind::Robots { "text/plain" } else { "application/json" };
        let truncated = if fetch.truncated { "WARC-Truncated: length\r\n" } else { "" };
        let own = format!("{headers}WARC-Payload-Digest: sha256:{}\r\n{truncated}", Digest::of(body).to_hex());
        out = record("resource", &file_id, fetch.fetched_at, &own, content_type, body);
        headers += &format!("WARC-Refers-To: {file_id}\r\n");
    }
    let json = serde_json::to_vec(fetch).expect("a record is plain data");
    out.extend(record("metadata", &id_of("metadata"), fetch.fetched_at, &headers, "application/json", &json));
    out
}

fn record(kind: &str, id: &str, date: Moment, headers: &str, content_type: &str, block: &[u8]) -> Vec<u8> {
    let head = format!(
        "WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: {id}\r\nWARC-Date: {date}\r\n{headers}\
         WARC-Block-Digest: sha256:{}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\r\n",
        Digest::of(block).to_hex(),
        block.len(),
    );
    [head.as_bytes(), block, b"\r\n\r\n"].concat()
}

/// A version 8 UUID from a hash (RFC 9562 B.2), so that each export gives a fetch the same id.
fn record_id(name: &str) -> String {
    let hex = Digest::of(name.as_bytes()).to_hex();
    format!("<urn:uuid:{}-{}-8{}-8{}-{}>", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32])
}
