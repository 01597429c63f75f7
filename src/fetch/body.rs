//! Reads and decodes a response body up to the size limit.
//!
//! reqwest's own decoding stops without an error after the first gzip member and passes on codings that it does not
//! know. Either would read as a file with fewer rules.

use std::io::{self, Read};

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use reqwest::header::{CONTENT_ENCODING, TRANSFER_ENCODING};

use super::{Failure, Reply};
use crate::record::Cause;
use crate::robots::MAX_FILE_BYTES;

const MAX_CODINGS: usize = 3;
const GZIP_MAGIC: [u8; 3] = [0x1F, 0x8B, 0x08];

pub(super) async fn read(mut response: reqwest::Response) -> Result<Reply, Failure> {
    let headers = [CONTENT_ENCODING, TRANSFER_ENCODING].map(|name| response.headers().get_all(name));
    let lines: Vec<_> =
        headers.iter().flatten().map(|line| String::from_utf8_lossy(line.as_bytes()).to_lowercase()).collect();
    let codings = lines.iter().flat_map(|line| line.split(',')).map(str::trim);
    // Servers put the last two here by mistake.
    let codings: Vec<_> =
        codings.filter(|coding| !["", "chunked", "identity", "none", "utf-8"].contains(coding)).collect();
    if codings.len() > MAX_CODINGS {
        return Err(Failure::new(Cause::Body, format!("the body has more than {MAX_CODINGS} codings")));
    }

    let mut body = Vec::new();
    while body.len() <= MAX_FILE_BYTES
        && let Some(chunk) = response.chunk().await.map_err(|error| Failure::of(error, Cause::Body))?
    {
        body.extend_from_slice(&chunk[..chunk.len().min(MAX_FILE_BYTES + 1 - body.len())]);
    }
    let mut truncated = body.len() > MAX_FILE_BYTES;
    for coding in codings.into_iter().rev() {
        let mut plain = Vec::new();
        match decoder(coding, &body).and_then(|decoder| decoder.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut plain))
        {
            // The stream is cut short because we cut it.
            Err(error) if truncated && !plain.is_empty() && error.kind() == io::ErrorKind::UnexpectedEof => {}
            Err(error) => return Err(Failure::new(Cause::Body, format!("the body is not valid {coding}: {error}"))),
            Ok(_) => {}
        }
        truncated |= plain.len() > MAX_FILE_BYTES;
        body = plain;
    }
    if body.starts_with(&GZIP_MAGIC) {
        return Err(Failure::new(Cause::Body, "the body is gzip without saying so"));
    }
    body.truncate(MAX_FILE_BYTES);
    Ok(Reply::File { body, truncated })
}

/// Only gzip is asked for, but caches in front of sites send what they hold.
fn decoder<'a>(coding: &str, bytes: &'a [u8]) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match coding {
        _ if bytes.is_empty() => Box::new(bytes),
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(bytes)),
        "deflate" => Box::new(ZlibDecoder::new(bytes)),
        "br" => Box::new(brotli_decompressor::Decompressor::new(bytes, 8192)),
        "zstd" => Box::new(zstd::Decoder::with_buffer(bytes)?),
        _ => return Err(io::Error::other("the coding is not supported")),
    })
}
