//! The URLs of an XML sitemap, a sitemap index, or an RSS or Atom feed, read as a stream.
//!
//! Real sitemaps are often not well formed, so namespaces, nesting and whatever surrounds the root element are
//! ignored. Where a URL may have been lost or changed, there is an error in its place.

use std::io::{self, BufReader, Read, Take};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use quick_xml::XmlVersion;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};

/// The parser holds one tag or run of text at a time, and the names of the open elements. These two bound that.
const MAX_EVENT_BYTES: u64 = 8 << 20;
const MAX_OPEN_NAME_BYTES: usize = 8 << 20;
/// The longest URL, and room for blanks around it.
const MAX_LOCATION_BYTES: usize = 64 << 10;

/// What an entry points to, as written there. It may be relative, or no URL at all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Page(String),
    /// A child of an index.
    Sitemap(String),
}

#[derive(Debug, thiserror::Error)]
pub enum SitemapError {
    #[error("the entry has no URL")]
    NoLocation,
    #[error("the URL holds markup, or its element is not closed")]
    MarkupInLocation,
    #[error("the URL is longer than the limit of 16 KiB")]
    LongLocation,
    #[error("a stray `<` or an unclosed CDATA section hides the entries after this one; write `<` as &lt;")]
    HiddenEntries,
    #[error("the file is HTML or other markup, and not a sitemap, a sitemap index or a feed")]
    NotSitemap,
    #[error("the sitemap is cut short here")]
    Truncated,
    #[error("a tag, a text or the unclosed elements pass the limit of 8 MiB, so the rest is not read")]
    TooLarge,
    #[error("the rest cannot be read: {0}")]
    Unreadable(String),
}

type DecodedText<R> = BufReader<DecodeReaderBytes<R, Vec<u8>>>;
type Found = Result<Location, SitemapError>;

/// Gives each entry's location in file order. It goes on after an error wherever it can.
pub struct SitemapReader<R> {
    xml: quick_xml::Reader<Take<DecodedText<R>>>,
    buffer: Vec<u8>,
    state: SitemapState,
    is_done: bool,
}

impl<R: Read> SitemapReader<R> {
    /// `encoding` is that of the bytes; see [`declared_encoding`].
    pub fn new(bytes: R, encoding: &'static Encoding) -> Self {
        // The parser would stop at a byte that is not UTF-8, even in a caption. The decoder replaces it.
        let text = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(bytes);
        let mut xml = quick_xml::Reader::from_reader(BufReader::new(text).take(MAX_EVENT_BYTES));
        let config = xml.config_mut();
        config.allow_dangling_amp = true;
        config.allow_unmatched_ends = true;
        config.check_end_names = false;
        config.expand_empty_elements = true;
        Self { xml, buffer: Vec::new(), state: SitemapState::default(), is_done: false }
    }

    /// How many entries have begun.
    pub fn entry_number(&self) -> u64 {
        self.state.entries
    }
}

/// The encoding that the XML declaration at the start of `text` names, or UTF-8. UTF-16 counts as UTF-8, since text
/// whose declaration is readable has been decoded already.
pub fn declared_encoding(text: &[u8]) -> &'static Encoding {
    let mut xml = quick_xml::Reader::from_reader(text.trim_ascii_start());
    let Ok(Event::Decl(declaration)) = xml.read_event() else { return UTF_8 };
    let label = declaration.encoding().and_then(Result::ok);
    label.and_then(|label| Encoding::for_label(label.as_bytes())).map_or(UTF_8, Encoding::output_encoding)
}

impl<R: Read> Iterator for SitemapReader<R> {
    type Item = Found;

    fn next(&mut self) -> Option<Found> {
        while !self.is_done {
            self.buffer.clear();
            self.xml.get_mut().set_limit(MAX_EVENT_BYTES);
            let event = self.xml.read_event_into(&mut self.buffer);
            let is_too_large = self.xml.get_ref().limit() == 0 || self.state.open_name_bytes > MAX_OPEN_NAME_BYTES;
            self.is_done = is_too_large || matches!(event, Ok(Event::Eof) | Err(_));
            let found = match event {
                _ if is_too_large => Some(Err(SitemapError::TooLarge)),
                Err(quick_xml::Error::Io(cause)) => Some(Err(unreadable(&cause))),
                Ok(Event::Eof) => self.state.end_of_file(SitemapError::Truncated),
                Err(cause) => self.state.end_of_file(SitemapError::Unreadable(cause.to_string())),
                Ok(event) => self.state.take(&event),
            };
            if found.is_some() {
                return found;
            }
        }
        None
    }
}

fn unreadable(cause: &io::Error) -> SitemapError {
    SitemapError::Unreadable(cause.to_string())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Root {
    UrlSet,
    Index,
    Feed,
}

impl Root {
    fn named(name: &str) -> Option<Self> {
        match name {
            "urlset" => Some(Self::UrlSet),
            "sitemapindex" => Some(Self::Index),
            "rss" | "feed" | "rdf" => Some(Self::Feed),
            _ => None,
        }
    }

    fn is_entry(self, name: &str) -> bool {
        match self {
            Self::UrlSet | Self::Index => matches!(name, "url" | "sitemap"),
            Self::Feed => matches!(name, "item" | "entry"),
        }
    }
}

/// Elements of an entry that describe something other than its page, and have a `loc` or `link` of their own.
fn is_extension(name: &str) -> bool {
    matches!(name, "image" | "video" | "news" | "source")
}

#[derive(Default)]
struct OpenEntry {
    /// The namespace prefix of its element, which its own children share and an `image:loc` does not.
    prefix: Option<String>,
    is_sitemap: bool,
    has_location: bool,
    in_extension: bool,
    /// An RSS item's `guid`, which is its URL if it has no `link`.
    permalink: Option<String>,
}

#[derive(Default)]
struct SitemapState {
    /// The root element, while it is open.
    root: Option<Root>,
    has_had_root: bool,
    entries: u64,
    entry: Option<OpenEntry>,
    /// The text so far of an open `loc`, `link` or `guid`.
    text: Option<String>,
    open_name_bytes: usize,
}

impl SitemapState {
    fn take(&mut self, event: &Event<'_>) -> Option<Found> {
        match event {
            Event::Start(tag) => {
                self.open_name_bytes += tag.name().as_ref().len() + 1;
                self.start(tag)
            }
            Event::End(tag) => {
                self.open_name_bytes = self.open_name_bytes.saturating_sub(tag.name().as_ref().len() + 1);
                self.end(&tag.local_name().as_ref().to_ascii_lowercase())
            }
            Event::CData(text) if self.hides_entries(text) => Some(Err(SitemapError::HiddenEntries)),
            Event::CData(text) => self.add_text(text),
            Event::Text(text) => self.add_text(text),
            Event::GeneralRef(reference) if self.text.is_some() => self.add_text(&resolve(reference)),
            _ => None,
        }
    }

    /// Whether the parser has taken entries for part of a tag or of a CDATA section.
    fn hides_entries(&self, text: &str) -> bool {
        match self.root {
            Some(Root::Feed) => text.contains("</item>") || text.contains("</entry>"),
            Some(_) => text.contains("loc>"),
            None => false,
        }
    }

    fn start(&mut self, tag: &BytesStart<'_>) -> Option<Found> {
        let name = tag.local_name().as_ref().to_ascii_lowercase();
        let prefix = tag.name().prefix().map(|prefix| prefix.into_inner());
        let Some(root) = self.root else {
            self.root = Root::named(&name);
            self.has_had_root |= self.root.is_some();
            return None;
        };
        if self.hides_entries(tag) {
            self.text = None;
            return Some(Err(SitemapError::HiddenEntries));
        }
        let was_in_location = self.text.take().is_some();
        let is_own = prefix.is_none() || self.entry.as_ref().is_none_or(|entry| entry.prefix.as_deref() == prefix);
        let mut found = None;
        if root.is_entry(&name) && is_own {
            found = self.close_entry();
            self.entries += 1;
            let is_sitemap = root == Root::Index || name == "sitemap";
            self.entry = Some(OpenEntry { prefix: prefix.map(str::to_owned), is_sitemap, ..OpenEntry::default() });
        } else if let Some(entry) = self.entry.as_mut().filter(|_| is_extension(&name)) {
            entry.in_extension = true;
        } else if is_own && !self.entry.as_ref().is_some_and(|entry| entry.in_extension) {
            found = self.start_child(root, &name, tag);
        }
        if was_in_location { self.fail(SitemapError::MarkupInLocation) } else { found }
    }

    fn start_child(&mut self, root: Root, name: &str, tag: &BytesStart<'_>) -> Option<Found> {
        let wants_link = root == Root::Feed && self.entry.as_ref().is_some_and(|entry| !entry.has_location);
        let holds_url = match name {
            "loc" => root != Root::Feed,
            "guid" => wants_link && attribute(tag, "isPermaLink").is_none_or(|value| value != "false"),
            "link" if wants_link => match attribute(tag, "href") {
                Some(href) if attribute(tag, "rel").is_none_or(|rel| rel == "alternate") => return self.locate(&href),
                Some(_) => false,
                None => true,
            },
            _ => false,
        };
        self.text = holds_url.then(String::new);
        None
    }

    fn add_text(&mut self, more: &str) -> Option<Found> {
        let text = self.text.as_mut()?;
        if text.len() + more.len() > MAX_LOCATION_BYTES {
            return self.fail(SitemapError::LongLocation);
        }
        text.push_str(more);
        None
    }

    fn end(&mut self, name: &str) -> Option<Found> {
        let root = self.root?;
        let mut found = match self.text.take() {
            Some(text) if name == "loc" || name == "link" => return self.locate(&text),
            Some(text) if name == "guid" => {
                self.entry.as_mut()?.permalink = Some(text);
                return None;
            }
            Some(_) => self.fail(SitemapError::MarkupInLocation),
            None => None,
        };
        let is_root = Root::named(name) == Some(root);
        let in_extension = self.entry.as_ref().is_some_and(|entry| entry.in_extension);
        if is_root || (root.is_entry(name) && !in_extension) {
            found = found.or(self.close_entry());
        } else if let Some(entry) = self.entry.as_mut().filter(|_| is_extension(name)) {
            entry.in_extension = false;
        }
        if is_root {
            self.root = None;
        }
        found
    }

    fn locate(&mut self, text: &str) -> Option<Found> {
        // Templates leave the entity for a no-break space around URLs, although XML does not define it.
        let url = trim(trim(text).trim_start_matches("&nbsp;").trim_end_matches("&nbsp;")).to_owned();
        if url.is_empty() {
            return None;
        }
        let is_sitemap = self.entry.as_ref().map_or(self.root == Some(Root::Index), |entry| entry.is_sitemap);
        if let Some(entry) = &mut self.entry {
            entry.has_location = true;
        }
        Some(Ok(if is_sitemap { Location::Sitemap(url) } else { Location::Page(url) }))
    }

    /// An error that stands for the entry's location.
    fn fail(&mut self, error: SitemapError) -> Option<Found> {
        self.text = None;
        if let Some(entry) = &mut self.entry {
            entry.has_location = true;
        }
        Some(Err(error))
    }

    fn close_entry(&mut self) -> Option<Found> {
        let entry = self.entry.take().filter(|entry| !entry.has_location)?;
        let permalink = entry.permalink.and_then(|text| self.locate(&text));
        permalink.or(Some(Err(SitemapError::NoLocation)))
    }

    /// `cause` counts only inside the root. After it may come anything, such as a script that a CDN has added.
    fn end_of_file(&self, cause: SitemapError) -> Option<Found> {
        match self.root {
            Some(_) => Some(Err(cause)),
            None if self.has_had_root => None,
            None => Some(Err(SitemapError::NotSitemap)),
        }
    }
}

fn trim(text: &str) -> &str {
    text.trim_matches(|edge: char| edge.is_whitespace() || edge.is_control() || matches!(edge, '\u{feff}' | '\u{200b}'))
}

/// An unknown entity stays as written, since `?a=1&b=2;c` looks like one.
fn resolve(reference: &BytesRef<'_>) -> String {
    match reference.resolve_char_ref() {
        Ok(Some(character)) => character.to_string(),
        _ => resolve_xml_entity(reference).map_or_else(|| format!("&{};", &**reference), str::to_owned),
    }
}

/// A value with a bare `&` stays as written.
fn attribute(tag: &BytesStart<'_>, name: &str) -> Option<String> {
    let attribute = tag.try_get_attribute(name).ok()??;
    let value = attribute.normalized_value(XmlVersion::Explicit1_0);
    Some(value.map_or_else(|_| attribute.value.to_string(), |value| value.to_string()))
}
