//! The codings of a response body.
//!
//! reqwest's own decoding stops without an error after the first gzip member and passes on codings that it does not
//! know. Either would read as a file with fewer rules.

use std::io::{self, Read};

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use reqwest::header::{CONTENT_ENCODING, HeaderMap, TRANSFER_ENCODING};

use super::{Failure, header_items};
use crate::base::offload;
use crate::formats::robots::MAX_FILE_BYTES;
use crate::model::record::Cause;

const MAX_CODINGS: usize = 3;

/// The cost of decoding one byte, which may stand for a thousand.
const PER_BYTE: usize = 500;

/// Only gzip is asked for, but caches in front of sites send what they hold.
#[derive(Clone, Copy, Debug, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Coding {
    #[strum(to_string = "gzip", serialize = "x-gzip")]
    Gzip,
    Deflate,
    Br,
    Zstd,
    /// Named where the client does not undo it, as by a proxy that repeats the header.
    Chunked,
}

impl Coding {
    /// The codings that the client has not undone, in the order in which they were applied.
    pub fn all_of(headers: &HeaderMap) -> Result<Vec<Self>, Failure> {
        let mut names = [CONTENT_ENCODING, TRANSFER_ENCODING].map(|name| header_items(headers, name)).concat();
        names.pop_if(|_| is_chunked(headers));
        // Servers put the last two here by mistake.
        let names = names.into_iter().filter(|name| !["", "identity", "none", "utf-8"].contains(&name.as_str()));
        let read = |(at, name): (usize, String)| match at {
            MAX_CODINGS.. => Err(Failure::new(Cause::Body, format!("the body has more than {MAX_CODINGS} codings"))),
            _ => name.parse().map_err(|_| Failure::new(Cause::Body, format!("the coding {name} is not supported"))),
        };
        names.enumerate().map(read).collect()
    }

    /// The coding that shows in the first bytes of a body.
    pub fn evident_in(body: &[u8]) -> Option<Self> {
        match body {
            [0x1F, 0x8B, 0x08, ..] => Some(Self::Gzip),
            [0x78, 0x01 | 0x5E | 0x9C | 0xDA, ..] => Some(Self::Deflate),
            [0x28, 0xB5, 0x2F, 0xFD, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Decodes up to one byte more than the size limit. `is_cut` says that we cut the body short ourselves.
    pub async fn decode(self, body: Vec<u8>, is_cut: bool) -> Result<Vec<u8>, Failure> {
        // A few bytes of these two can fill megabytes.
        let cost = body.len() * PER_BYTE + if matches!(self, Self::Br | Self::Zstd) { offload::CHEAP } else { 0 };
        let turn = offload::turn_if_long(cost).await;
        let job = move || {
            let (_turn, mut plain) = (turn, Vec::new());
            match self.reader(&body).and_then(|reader| reader.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut plain)) {
                Err(error) if is_cut && !plain.is_empty() && error.kind() == io::ErrorKind::UnexpectedEof => Ok(plain),
                Err(error) => Err(Failure::new(Cause::Body, format!("the body is not valid {self}: {error}"))),
                Ok(_) => Ok(plain),
            }
        };
        offload::run(cost, job).await
    }

    fn reader<'a>(self, bytes: &'a [u8]) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match (self, bytes.first()) {
            (Self::Gzip, _) => Box::new(MultiGzDecoder::new(bytes)),
            (Self::Deflate, _) => Box::new(ZlibDecoder::new(bytes)),
            // RFC 7932 9.1 forbids these bits. The library takes them to announce a window of up to 1 GiB.
            (Self::Br, Some(first)) if first & 0x7F == 0x11 => return Err(io::Error::other("its window is too large")),
            (Self::Br, _) => Box::new(brotli_decompressor::Decompressor::new(bytes, 8192)),
            (Self::Zstd, _) => Box::new(zstd::Decoder::with_buffer(bytes)?),
            (Self::Chunked, _) if starts_with_chunk_size(bytes) => {
                return Err(io::Error::other("its framing is in the wrong place"));
            }
            (Self::Chunked, _) => Box::new(bytes),
        })
    }
}

/// Whether the client takes the body out of chunks (RFC 9112 6.3).
pub(super) fn is_chunked(headers: &HeaderMap) -> bool {
    header_items(headers, TRANSFER_ENCODING).last().is_some_and(|name| name == "chunked")
}

fn starts_with_chunk_size(bytes: &[u8]) -> bool {
    let digits = bytes.iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
    digits > 0 && matches!(bytes.get(digits), Some(b'\r' | b';'))
}
