//! Reads and decodes a response body up to the size limit.

use super::coding::{Coding, is_chunked};
use super::{Failure, Reply};
use crate::formats::robots::MAX_FILE_BYTES;
use crate::model::record::Cause;

pub(super) async fn read(mut response: reqwest::Response) -> Result<Reply, Failure> {
    let codings = Coding::all_of(response.headers())?;
    // Otherwise the body ends with its connection, and only a coding can tell that it was cut.
    let has_marked_end = response.content_length().is_some() || is_chunked(response.headers());

    let mut body = Vec::new();
    while body.len() <= MAX_FILE_BYTES
        && let Some(chunk) = response.chunk().await.map_err(|error| Failure::of(error, Cause::Body))?
    {
        body.extend_from_slice(&chunk[..chunk.len().min(MAX_FILE_BYTES + 1 - body.len())]);
    }
    if body.is_empty() && !codings.is_empty() && !has_marked_end {
        return Err(Failure::new(Cause::Body, "the connection ended before the body"));
    }
    let mut truncated = body.len() > MAX_FILE_BYTES;
    for coding in codings.into_iter().rev() {
        // Servers name their usual coding for an empty file too.
        if !body.is_empty() {
            body = coding.decode(body, truncated).await?;
            truncated |= body.len() > MAX_FILE_BYTES;
        }
    }
    if let Some(coding) = Coding::evident_in(&body) {
        return Err(Failure::new(Cause::Body, format!("the body is {coding} without saying so")));
    }
    body.truncate(MAX_FILE_BYTES);
    Ok(Reply::File { body, truncated })
}
