//! Turns parameters into validated values.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use actix_web::http::header::{EntityTag, IfNoneMatch};
use actix_web::{HttpMessage, HttpRequest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use super::ApiError;
use crate::formats::robots::Agent;
use crate::formats::url::{Host, Target};

const MAX_WAIT_MS: u64 = 300_000;

pub(super) fn target(url: &str) -> Result<Target<'_>, ApiError> {
    Target::parse(url).map_err(|error| ApiError::field("url", error))
}

pub(super) fn host(text: &str) -> Result<Host, ApiError> {
    Host::parse(text).map_err(|error| ApiError::field("host", error))
}

pub(super) fn agent(name: &str, fallbacks: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Agent, ApiError> {
    let agent = Agent::parse(name).map_err(|error| ApiError::field("agent", error))?;
    agent.with_fallbacks(fallbacks).map_err(|error| ApiError::field("fallback", error))
}

pub(super) fn optional_agent(text: Option<&str>) -> Result<Option<Agent>, ApiError> {
    text.map(|text| agent(text, [""; 0])).transpose()
}

/// An agent's name as records have it.
pub(super) fn agent_name(text: &str) -> Result<String, ApiError> {
    Ok(agent(text, [""; 0])?.name().to_owned())
}

pub(super) fn wait(wait_ms: Option<u64>) -> Result<Option<Duration>, ApiError> {
    wait_ms.map(|wait| duration("wait_ms", wait)).transpose()
}

/// The length of a wait, which the field `name` gives in milliseconds.
pub(super) fn duration(name: &str, millis: u64) -> Result<Duration, ApiError> {
    if millis > MAX_WAIT_MS {
        return Err(ApiError::field(name, format!("the limit is {MAX_WAIT_MS}")));
    }
    Ok(Duration::from_millis(millis))
}

/// How `robots_txt` holds a file.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum FileEncoding {
    /// As text, which is read as UTF-8.
    Text,
    /// As its exact bytes, in padded base64.
    Base64,
}

pub(super) fn file_bytes(robots_txt: String, encoding: Option<FileEncoding>) -> Result<Vec<u8>, ApiError> {
    match encoding {
        None | Some(FileEncoding::Text) => Ok(robots_txt.into_bytes()),
        Some(FileEncoding::Base64) => STANDARD
            .decode(robots_txt)
            .map_err(|error| ApiError::field("robots_txt", format!("it is not base64 on one line: {error}"))),
    }
}

/// Whether If-None-Match says that the client holds the bytes with this tag.
pub(super) fn etag_matches(request: &HttpRequest, tag: &EntityTag) -> bool {
    match request.get_header() {
        Some(IfNoneMatch::Items(held)) => held.iter().any(|held| held.weak_eq(tag)),
        any => any.is_some(),
    }
}

/// A string that borrows from the request unless it has escapes.
#[derive(Debug, Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl AsRef<str> for Text<'_> {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

/// Reads a list, and refuses it as soon as it passes `MOST` items.
pub(super) fn at_most<'de, const MOST: usize, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    struct BoundedList<T>(usize, PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for BoundedList<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
            let mut items = Vec::new();
            while let Some(item) = list.next_element()? {
                if items.len() == self.0 {
                    return Err(A::Error::custom(format!("the limit is {} items; send smaller batches", self.0)));
                }
                items.push(item);
            }
            Ok(items)
        }
    }

    deserializer.deserialize_seq(BoundedList(MOST, PhantomData))
}
