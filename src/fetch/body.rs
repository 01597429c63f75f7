//! Reads and decodes a response body up to the size limit. A body that is cut short would read as fewer rules.

use reqwest::header::{CONTENT_RANGE, HeaderMap};
use reqwest::{Response, Version};

use super::coding::{Coding, is_chunked};
use super::gate::{FetchGate, SMALL_BODY_BYTES};
use super::{failure, headers};
use crate::formats::robots::MAX_FILE_BYTES;
use crate::model::attempt::{Failure, Reply};
use crate::model::diagnosis::Diagnosis;
use crate::model::record::Cause;

pub(super) async fn read(mut response: Response, gate: &mut impl FetchGate) -> Result<Reply, Failure> {
    let codings = Coding::all_of(response.headers())?;
    let range_length = whole_range_length(response.headers())?;
    let stated_length = response.content_length();
    // RFC 9112 6.3. Only a coding can then tell that the body was cut.
    let ends_with_connection =
        response.version() <= Version::HTTP_11 && stated_length.is_none() && !is_chunked(response.headers());

    let mut body = Vec::new();
    receive(&mut response, &mut body, SMALL_BODY_BYTES, ends_with_connection).await?;
    let mut is_large = body.len() > SMALL_BODY_BYTES;
    if is_large {
        gate.before_large_body().await;
        receive(&mut response, &mut body, MAX_FILE_BYTES, ends_with_connection).await?;
        body.truncate(MAX_FILE_BYTES + 1);
    }
    let received = body.len();
    let mut truncated = received > MAX_FILE_BYTES;
    // hyper takes an HTTP/2 stream that is reset with NO_ERROR as complete.
    if !truncated && stated_length.is_some_and(|length| (received as u64) < length) {
        return Err(Failure::new(Cause::Body, "the body is shorter than its Content-Length"));
    }
    if body.is_empty() && !codings.is_empty() && ends_with_connection {
        return Err(Failure::new(Cause::Body, "the connection ended before the body"));
    }
    for coding in codings.into_iter().rev() {
        // Servers name their usual coding for an empty file too.
        if body.is_empty() {
            break;
        }
        if !is_large {
            let plain = coding.decode(body.clone(), false, SMALL_BODY_BYTES).await?;
            if plain.len() <= SMALL_BODY_BYTES {
                body = plain;
                continue;
            }
            drop(plain);
            is_large = true;
            gate.before_large_body().await;
        }
        body = coding.decode(body, truncated, MAX_FILE_BYTES).await?;
        truncated |= body.len() > MAX_FILE_BYTES;
    }
    // Compressed bytes would parse as a file without rules.
    Coding::refuse_unnamed(&body)?;
    // Servers count a range before or after compression.
    if !truncated && range_length.is_some_and(|length| received.max(body.len()) < length) {
        return Err(Failure::diagnosed(Diagnosis::PartialFile, "the body is shorter than the range"));
    }
    body.truncate(MAX_FILE_BYTES);
    Ok(Reply::File { body, truncated })
}

/// Adds to `body` until the response ends or `body` is longer than `limit`.
async fn receive(
    response: &mut Response,
    body: &mut Vec<u8>,
    limit: usize,
    ends_with_connection: bool,
) -> Result<(), Failure> {
    while body.len() <= limit {
        match response.chunk().await {
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Ok(None) => break,
            // Many servers close a TLS connection without the close_notify alert.
            Err(error) if ends_with_connection && failure::is_unexpected_eof(&error) => break,
            Err(error) => return Err(Failure::new(Cause::Body, failure::innermost(&error))),
        }
    }
    Ok(())
}

/// Whether a `Content-Range` is present and covers the whole body.
pub fn is_whole_range(headers: &HeaderMap) -> bool {
    matches!(whole_range_length(headers), Ok(Some(_)))
}

/// The file's length, if a `Content-Range` states it. Fails unless the range covers the whole file.
fn whole_range_length(headers: &HeaderMap) -> Result<Option<usize>, Failure> {
    let mut length = None;
    for range in headers::items(headers, CONTENT_RANGE) {
        length = length_if_whole(&range);
        if length.is_none() {
            return Err(Failure::diagnosed(Diagnosis::PartialFile, range));
        }
    }
    Ok(length)
}

/// Reads `bytes FIRST-LAST/LENGTH` (RFC 9110 14.4).
fn length_if_whole(range: &str) -> Option<usize> {
    let (span, length) = range.trim_start_matches("bytes").trim_start_matches([' ', '=']).split_once('/')?;
    let length: usize = length.parse().ok()?;
    let is_whole = length == 0 || span.strip_prefix("0-")?.parse::<usize>().ok()? >= length - 1;
    is_whole.then_some(length)
}
