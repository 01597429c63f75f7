//! The codings of a response body.
//!
//! reqwest's own decoding stops without an error after the first gzip member and passes on codings that it does not
//! know. Either would read as a file with fewer rules.

use std::io::{self, Read};

use encoding_rs::Encoding;
use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};
use reqwest::header::{CONTENT_ENCODING, HeaderMap, TRANSFER_ENCODING};

use super::headers;
use crate::base::offload;
use crate::model::attempt::Failure;
use crate::model::record::Cause;

const MAX_CODINGS: usize = 3;

const GZIP_MAGIC: &[u8] = &[0x1F, 0x8B];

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
    /// Named where the client does not undo it, as by a proxy that repeats the header, or left over from an upload to S3.
    #[strum(to_string = "chunked", serialize = "aws-chunked")]
    Chunked,
}

impl Coding {
    /// The codings that the client has not undone, in the order in which they were applied.
    pub fn all_of(headers: &HeaderMap) -> Result<Vec<Self>, Failure> {
        let mut names = headers::items(headers, CONTENT_ENCODING);
        names.extend(headers::items(headers, TRANSFER_ENCODING));
        if is_chunked(headers) {
            names.pop();
        }
        // Servers put character sets and the codings of mail here by mistake.
        let is_no_coding = |name: &str| {
            ["", "identity", "none", "binary", "7bit", "8bit"].contains(&name)
                || Encoding::for_label(name.as_bytes()).is_some()
        };
        names.retain(|name| !is_no_coding(name));
        if names.len() > MAX_CODINGS {
            return Err(Failure::new(Cause::Body, format!("the body has more than {MAX_CODINGS} codings")));
        }
        let unsupported = |name: &str| Failure::new(Cause::Body, format!("the coding {name} is not supported"));
        names.iter().map(|name| name.parse().map_err(|_| unsupported(name))).collect()
    }

    /// Fails if the first bytes of a decoded body show yet another coding.
    pub fn refuse_unnamed(body: &[u8]) -> Result<(), Failure> {
        let coding = match body {
            [0x1F, 0x8B, 0x08, ..] => Self::Gzip,
            [0x78, 0x01 | 0x5E | 0x9C | 0xDA, ..] => Self::Deflate,
            [0x28, 0xB5, 0x2F, 0xFD, ..] => Self::Zstd,
            _ => return Ok(()),
        };
        Err(Failure::new(Cause::Body, format!("the body is {coding} without saying so")))
    }

    /// Decodes up to one byte more than `limit`. `is_cut` says that we cut the body short ourselves.
    pub async fn decode(self, body: Vec<u8>, is_cut: bool, limit: usize) -> Result<Vec<u8>, Failure> {
        // A few bytes of these two can fill megabytes.
        let cost = body.len() * PER_BYTE + if matches!(self, Self::Br | Self::Zstd) { offload::CHEAP } else { 0 };
        let turn = offload::turn_if_long(cost).await;
        let job = move || {
            let _turn = turn;
            let mut plain = Vec::new();
            match self.decode_into(&body, &mut plain, limit) {
                Err(error) if is_cut && !plain.is_empty() && error.kind() == io::ErrorKind::UnexpectedEof => Ok(plain),
                Err(error) => Err(Failure::new(Cause::Body, format!("the body is not valid {self}: {error}"))),
                Ok(()) => Ok(plain),
            }
        };
        offload::run(cost, job).await
    }

    fn decode_into(self, coded: &[u8], plain: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        match self {
            Self::Gzip => {
                let mut member = GzDecoder::new(coded);
                loop {
                    read_to_limit(&mut member, plain, limit)?;
                    // Browsers ignore stray bytes after the last member, such as the newline that ends a PHP script.
                    let rest = *member.get_ref();
                    if plain.len() > limit || !could_start_with(rest, GZIP_MAGIC) {
                        return Ok(());
                    }
                    member.reset(rest);
                }
            }
            Self::Deflate if has_zlib_header(coded) => read_to_limit(ZlibDecoder::new(coded), plain, limit),
            // Some servers leave out the wrapper (RFC 9110 8.4.1.2).
            Self::Deflate => read_to_limit(DeflateDecoder::new(coded), plain, limit),
            // RFC 7932 9.1 forbids these bits. The library takes them to announce a window of up to 1 GiB.
            Self::Br if coded.first().is_some_and(|first| first & 0x7F == 0x11) => {
                Err(io::Error::other("its window is too large"))
            }
            Self::Br => read_to_limit(brotli_decompressor::Decompressor::new(coded, 8192), plain, limit),
            Self::Zstd => read_to_limit(zstd::Decoder::with_buffer(coded)?, plain, limit),
            Self::Chunked if starts_with_chunk_size(coded) => {
                Err(io::Error::other("its framing is in the wrong place"))
            }
            Self::Chunked => read_to_limit(coded, plain, limit),
        }
    }
}

/// The first `limit` bytes of a body once decoded. `start` is the whole body, or else more than `limit` bytes of it.
pub async fn decode_start(headers: &HeaderMap, mut start: Vec<u8>, limit: usize) -> Result<Vec<u8>, Failure> {
    let mut is_cut = false;
    for coding in Coding::all_of(headers)?.into_iter().rev() {
        is_cut |= start.len() > limit;
        if !start.is_empty() {
            start = coding.decode(start, is_cut, limit).await?;
        }
    }
    Coding::refuse_unnamed(&start)?;
    start.truncate(limit);
    Ok(start)
}

fn read_to_limit(reader: impl Read, plain: &mut Vec<u8>, limit: usize) -> io::Result<()> {
    reader.take((limit + 1 - plain.len()) as u64).read_to_end(plain).map(drop)
}

/// RFC 1950 2.2.
fn has_zlib_header(bytes: &[u8]) -> bool {
    bytes.first_chunk().is_some_and(|&header: &[u8; 2]| header[0] & 0x0F == 8 && u16::from_be_bytes(header) % 31 == 0)
}

/// Whether `bytes` start with `magic`, or were cut inside it.
fn could_start_with(bytes: &[u8], magic: &[u8]) -> bool {
    !bytes.is_empty() && (bytes.starts_with(magic) || magic.starts_with(bytes))
}

/// Whether the client takes the body out of chunks (RFC 9112 6.3).
pub(super) fn is_chunked(headers: &HeaderMap) -> bool {
    headers::items(headers, TRANSFER_ENCODING).last().is_some_and(|name| name == "chunked")
}

fn starts_with_chunk_size(bytes: &[u8]) -> bool {
    let digits = bytes.iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
    digits > 0 && matches!(bytes.get(digits), Some(b'\r' | b';'))
}
