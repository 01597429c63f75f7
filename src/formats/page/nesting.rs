//! The part of tree construction that changes which tags count: templates, SVG and MathML (HTML 13.2.6).
//!
//! Other elements are not tracked, so that ordinary markup costs nothing.

/// Elements nested deeper than this inside a template, SVG or MathML are not tracked.
const MAX_DEPTH: usize = 64;

/// The start of a tag or attribute name, which is longer than any name that is looked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Name {
    bytes: [u8; 15],
    length: u8,
}

impl Name {
    #[inline]
    pub fn push(&mut self, part: &[u8]) {
        for (slot, byte) in self.bytes[usize::from(self.length)..].iter_mut().zip(part) {
            *slot = *byte;
            self.length += 1;
        }
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.length)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Template,
    Svg,
    Math,
    /// A foreign element whose children are HTML.
    Integration,
    /// An HTML element inside one of those.
    Html,
}

/// The open elements from the outermost template or foreign element inwards.
#[derive(Default)]
pub(super) struct Nesting(Vec<(Name, Role)>);

impl Nesting {
    /// Takes a start tag, and tells whether it makes an HTML element.
    #[inline]
    pub fn open(&mut self, name: Name, self_closing: bool) -> bool {
        let tag = name.as_bytes();
        if self.holds_foreign_content() && breaks_out(tag) {
            self.leave_foreign_content();
        }
        let role = match (self.current(), tag) {
            (Some(Role::Svg), b"foreignobject" | b"desc" | b"title") => Role::Integration,
            (Some(Role::Math), b"mi" | b"mo" | b"mn" | b"ms" | b"mtext") => Role::Integration,
            (Some(role @ (Role::Svg | Role::Math)), _) => role,
            (_, b"svg") => Role::Svg,
            (_, b"math") => Role::Math,
            (_, b"template") => Role::Template,
            (Some(Role::Integration | Role::Html), _) if !is_void(tag) => Role::Html,
            _ => return true,
        };
        let is_html = matches!(role, Role::Template | Role::Html);
        if (is_html || !self_closing) && self.0.len() < MAX_DEPTH {
            self.0.push((name, role));
        }
        is_html
    }

    /// Takes an end tag.
    #[inline]
    pub fn close(&mut self, name: Name) {
        let tag = name.as_bytes();
        let ends_search = |&(open, role): &(Name, Role)| open == name || role == Role::Template;
        match self.0.iter().rposition(ends_search).filter(|&depth| self.0[depth].0 == name) {
            Some(depth) => self.0.truncate(depth),
            // The HTML elements around an unclosed `svg` are unknown, so a likely one is taken to be open.
            None if self.holds_foreign_content() && (breaks_out(tag) || often_holds_svg(tag)) => {
                self.leave_foreign_content();
            }
            None => {}
        }
    }

    /// A template's contents are not part of the document.
    pub fn in_template(&self) -> bool {
        self.0.iter().any(|&(_, role)| role == Role::Template)
    }

    /// Only here is `<![CDATA[` more than the start of a comment.
    pub fn in_foreign_element(&self) -> bool {
        matches!(self.current(), Some(Role::Svg | Role::Math | Role::Integration))
    }

    fn holds_foreign_content(&self) -> bool {
        matches!(self.current(), Some(Role::Svg | Role::Math))
    }

    fn leave_foreign_content(&mut self) {
        while self.holds_foreign_content() {
            self.0.pop();
        }
    }

    fn current(&self) -> Option<Role> {
        self.0.last().map(|&(_, role)| role)
    }
}

/// The start tags that end foreign content (HTML 13.2.6.5).
#[rustfmt::skip]
fn breaks_out(tag: &[u8]) -> bool {
    matches!(
        tag,
        b"b" | b"big" | b"blockquote" | b"body" | b"br" | b"center" | b"code" | b"dd" | b"div" | b"dl" | b"dt" | b"em"
            | b"embed" | [b'h', b'1'..=b'6'] | b"head" | b"hr" | b"i" | b"img" | b"li" | b"listing" | b"menu" | b"meta"
            | b"nobr" | b"ol" | b"p" | b"pre" | b"ruby" | b"s" | b"small" | b"span" | b"strong" | b"strike" | b"sub"
            | b"sup" | b"table" | b"tt" | b"u" | b"ul" | b"var"
    )
}

#[rustfmt::skip]
fn often_holds_svg(tag: &[u8]) -> bool {
    matches!(
        tag,
        b"a" | b"article" | b"aside" | b"button" | b"figure" | b"footer" | b"header" | b"label" | b"main" | b"nav"
            | b"section" | b"summary" | b"td" | b"th"
    )
}

#[rustfmt::skip]
fn is_void(tag: &[u8]) -> bool {
    matches!(
        tag,
        b"area" | b"base" | b"br" | b"col" | b"embed" | b"hr" | b"img" | b"input" | b"link" | b"meta" | b"source"
            | b"track" | b"wbr"
    )
}
