//! Finds the few elements that matter with a WHATWG tokenizer, and keeps nothing of the rest.

use std::borrow::Cow;
use std::convert::Infallible;

use html5gum::{Emitter, State, Tokenizer};

use super::nesting::Nesting;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum ElementKind {
    #[default]
    Meta,
    Link,
    Base,
    Script,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Attribute {
    Name,
    Content,
    Rel,
    Type,
    Href,
}

/// An element of the document. Its buffers are used again for the next.
#[derive(Default)]
pub(super) struct Element {
    pub kind: ElementKind,
    values: [Vec<u8>; 5],
    seen: [bool; 5],
}

impl Element {
    /// An attribute's value, which is empty if it is missing.
    pub fn value(&self, attribute: Attribute) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.values[attribute as usize])
    }
}

/// Calls `found` with each `meta`, `link`, `base` and `script` element of the document.
pub(super) fn scan(html: &str, found: impl FnMut(&Element)) {
    let Ok(()) = Tokenizer::new_with_emitter(html, Scanner { found, tag: Tag::default() }).finish();
}

struct Scanner<F> {
    found: F,
    tag: Tag,
}

/// The start of a tag's or attribute's name. It has room for more than any name that is looked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct ShortName {
    bytes: [u8; 15],
    length: u8,
}

impl ShortName {
    #[inline]
    fn push(&mut self, part: &[u8]) {
        for (slot, byte) in self.bytes[usize::from(self.length)..].iter_mut().zip(part) {
            *slot = *byte;
            self.length += 1;
        }
    }

    fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.length)]
    }
}

/// The tag being read, and where it stands.
#[derive(Default)]
struct Tag {
    name: ShortName,
    is_end: bool,
    self_closing: bool,
    /// The name of the attribute being read.
    attribute: ShortName,
    /// Where its value goes, if it is wanted.
    slot: Option<usize>,
    element: Element,
    last_start: ShortName,
    nesting: Nesting,
}

impl Tag {
    fn begin(&mut self, is_end: bool) {
        self.name = ShortName::default();
        self.is_end = is_end;
        self.self_closing = false;
        self.attribute = ShortName::default();
        self.slot = None;
        if self.element.seen != [false; 5] {
            self.element.seen = [false; 5];
            self.element.values.iter_mut().for_each(Vec::clear);
        }
    }

    fn kind(&self) -> Option<ElementKind> {
        match self.name.as_bytes() {
            b"meta" => Some(ElementKind::Meta),
            b"link" => Some(ElementKind::Link),
            b"base" => Some(ElementKind::Base),
            b"script" => Some(ElementKind::Script),
            _ => None,
        }
    }

    /// Claims the slot of the attribute just named. The first of a name counts, even without a value.
    fn claim(&mut self) -> Option<usize> {
        let kind = self.kind()?;
        let name = std::mem::take(&mut self.attribute);
        let attribute = match (kind, name.as_bytes()) {
            (ElementKind::Meta, b"name") => Attribute::Name,
            (ElementKind::Meta, b"content") => Attribute::Content,
            (ElementKind::Link, b"rel") => Attribute::Rel,
            (ElementKind::Link | ElementKind::Script, b"type") => Attribute::Type,
            (ElementKind::Link | ElementKind::Base, b"href") => Attribute::Href,
            _ => return None,
        };
        let slot = attribute as usize;
        if self.element.seen[slot] {
            return None;
        }
        self.element.seen[slot] = true;
        Some(slot)
    }
}

impl<F: FnMut(&Element)> Emitter for Scanner<F> {
    type Token = Infallible;

    fn init_start_tag(&mut self) {
        self.tag.begin(false);
    }

    fn init_end_tag(&mut self) {
        self.tag.begin(true);
    }

    fn push_tag_name(&mut self, part: &[u8]) {
        self.tag.name.push(part);
    }

    fn set_self_closing(&mut self) {
        self.tag.self_closing = true;
    }

    fn init_attribute(&mut self) {
        self.tag.claim();
    }

    fn push_attribute_name(&mut self, part: &[u8]) {
        self.tag.attribute.push(part);
    }

    fn init_attribute_value(&mut self) {
        self.tag.slot = self.tag.claim();
    }

    fn push_attribute_value(&mut self, part: &[u8]) {
        if let Some(slot) = self.tag.slot {
            self.tag.element.values[slot].extend_from_slice(part);
        }
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        let tag = &mut self.tag;
        if tag.is_end {
            tag.nesting.close(tag.name.as_bytes());
            return None;
        }
        tag.last_start = tag.name;
        if !tag.nesting.open(tag.name.as_bytes(), tag.self_closing) {
            return None;
        }
        if let Some(kind) = tag.kind().filter(|_| !tag.nesting.in_template()) {
            tag.element.kind = kind;
            (self.found)(&tag.element);
        }
        // `noscript` holds markup, as it does for any client that runs no scripts.
        match tag.name.as_bytes() {
            b"script" => Some(State::ScriptData),
            b"title" | b"textarea" => Some(State::RcData),
            b"style" | b"iframe" | b"xmp" | b"noembed" | b"noframes" => Some(State::RawText),
            b"plaintext" => Some(State::PlainText),
            _ => None,
        }
    }

    fn current_is_appropriate_end_tag_token(&mut self) -> bool {
        self.tag.is_end && self.tag.name == self.tag.last_start
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&mut self) -> bool {
        self.tag.nesting.in_foreign_content()
    }

    fn should_emit_errors(&mut self) -> bool {
        false
    }

    fn pop_token(&mut self) -> Option<Infallible> {
        None
    }

    fn set_last_start_tag(&mut self, _: Option<&[u8]>) {}
    fn emit_eof(&mut self) {}
    fn emit_error(&mut self, _: html5gum::Error) {}
    fn emit_string(&mut self, _: &[u8]) {}
    fn init_comment(&mut self) {}
    fn push_comment(&mut self, _: &[u8]) {}
    fn emit_current_comment(&mut self) {}
    fn init_doctype(&mut self) {}
    fn set_force_quirks(&mut self) {}
    fn push_doctype_name(&mut self, _: &[u8]) {}
    fn set_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn set_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn emit_current_doctype(&mut self) {}
    fn init_processing_instruction(&mut self) {}
    fn push_processing_instruction_target(&mut self, _: &[u8]) {}
    fn push_processing_instruction_data(&mut self, _: &[u8]) {}
    fn emit_current_processing_instruction(&mut self) {}
}
