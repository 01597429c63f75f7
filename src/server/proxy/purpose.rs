//! Withholds a page whose headers or tags refuse the client's purpose. The site's files were judged with the permit.

use std::sync::Arc;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use hyper::StatusCode;
use hyper::body::Body;
use hyper::header::{CONTENT_TYPE, HeaderMap};
use hyper::http::response::Parts;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::Proxy;
use super::refusal::{Refusal, SiteErrorKind};
use super::site_body::SiteBody;
use crate::fetch;
use crate::formats::page::Header;
use crate::formats::url::Target;
use crate::formats::usage::{Permission, Purpose};
use crate::model::decision::Unavailable;
use crate::model::judge::Caller;
use crate::service::Page;

/// How much of a page is read, before and after decoding.
const READ_BYTES: usize = 2 << 20;

/// A page up to this size takes no more memory than the buffers of any other answer, so it needs no slot.
const SMALL_PAGE_BYTES: usize = 128 << 10;
const MAX_LARGE_PAGES: usize = 64;
const MAX_DECODING: usize = 4;

/// Bounds the memory of the pages that are read. Small pages never queue behind large ones.
pub struct PageSlots {
    /// Held from reading a large page until the client has taken it.
    large: Arc<Semaphore>,
    /// These two are held while decoded copies exist, which waits for neither a site nor a client.
    decoding_large: Semaphore,
    decoding_small: Semaphore,
}

impl Default for PageSlots {
    fn default() -> Self {
        Self {
            large: Arc::new(Semaphore::new(MAX_LARGE_PAGES)),
            decoding_large: Semaphore::new(MAX_DECODING),
            decoding_small: Semaphore::new(MAX_DECODING),
        }
    }
}

pub async fn check(
    proxy: &Proxy,
    caller: &Caller,
    purpose: Purpose,
    url: &str,
    head: &Parts,
    body: &mut SiteBody,
) -> Result<(), Refusal> {
    let headers = header_lines(&head.headers);
    let content_types = headers.iter().filter(|header| header.name == CONTENT_TYPE.as_str());
    let content_type: String = content_types.map(|header| header.value.to_ascii_lowercase()).collect();
    let mut html = String::new();
    let mut _decoding = None;
    if could_be_html(&content_type) && !body.is_end_stream() {
        if head.status == StatusCode::PARTIAL_CONTENT && !fetch::is_whole_range(&head.headers) {
            return Err(Refusal::withheld(caller, url, "a part of a page does not show its tags; send no Range"));
        }
        let start = read_start(proxy, caller, url, body).await?;
        let is_small = start.len() <= SMALL_PAGE_BYTES;
        let slots = if is_small { &proxy.pages.decoding_small } else { &proxy.pages.decoding_large };
        _decoding = slots.acquire().await.ok();
        let plain = fetch::decode_start(&head.headers, start.to_vec(), READ_BYTES).await;
        let plain =
            plain.map_err(|failure| Refusal::withheld(caller, url, format!("its tags are unreadable: {failure}")))?;
        html = encoding(&content_type).decode(&plain).0.into_owned();
    }
    let page = Page { target: Target::parse(url)?.into_owned(), headers, html };
    let result = proxy.service.read_page(caller.agent.clone(), page, false, None).await;
    if result.directives.usage.get(purpose) == Permission::Deny {
        return Err(Refusal::withheld(caller, url, format!("the page refuses the purpose {}", purpose.name())));
    }
    Ok(())
}

/// A large page waits for a slot for as long as a request may wait for its permit.
async fn read_start(proxy: &Proxy, caller: &Caller, url: &str, body: &mut SiteBody) -> Result<Bytes, Refusal> {
    let incomplete = |error: std::io::Error| Refusal::site(SiteErrorKind::HttpResponseIncomplete, error);
    let start = body.read_ahead(SMALL_PAGE_BYTES + 1).await.map_err(incomplete)?;
    if start.len() <= SMALL_PAGE_BYTES {
        return Ok(start);
    }
    let Ok(Ok(slot)) = timeout(proxy.config.wait, proxy.pages.large.clone().acquire_owned()).await else {
        return Err(Refusal::decided(caller, url, Unavailable::Overloaded.into()));
    };
    let start = body.read_ahead(READ_BYTES + 1).await.map_err(incomplete)?;
    body.hold_until_sent(slot);
    Ok(start)
}

/// Browsers read a body without a type as HTML if it looks so, and several ranges hide their type in the body.
fn could_be_html(content_type: &str) -> bool {
    let types = ["text/html", "application/xhtml+xml", "multipart/byteranges"];
    content_type.is_empty() || types.iter().any(|name| content_type.contains(name))
}

/// Tags are ASCII, so only UTF-16 needs telling apart. A byte order mark overrides this.
fn encoding(content_type: &str) -> &'static Encoding {
    let label = content_type.split_once("charset=").map_or("", |(_, label)| label.trim_matches(['"', ';']));
    let named = Encoding::for_label(label.as_bytes());
    named.filter(|named| named.name().starts_with("UTF-16")).unwrap_or(UTF_8)
}

fn header_lines(headers: &HeaderMap) -> Vec<Header> {
    let lines = headers.iter().map(|(name, value)| Header {
        name: name.to_string(),
        value: String::from_utf8_lossy(value.as_bytes()).into_owned(),
    });
    lines.collect()
}
