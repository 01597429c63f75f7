//! Whether the tokenizer is inside a template, SVG or MathML, which changes what a tag means (HTML 13.2.6).
//!
//! No tree is built. Two counters are exact for well-formed markup and cope with an `svg` that was left open.

#[derive(Default)]
pub(super) struct Nesting {
    templates: usize,
    /// Open `svg` and `math` elements. Inside them `<title/>` or `<style/>` is an ordinary empty element. In HTML
    /// it would start raw text that hides the rest of the page, meta tags included.
    foreign_roots: usize,
}

impl Nesting {
    /// Takes a start tag, and tells whether it makes an HTML element.
    pub fn open(&mut self, tag: &[u8], self_closing: bool) -> bool {
        match tag {
            b"svg" | b"math" if !self_closing => self.foreign_roots += 1,
            b"template" if !self.in_foreign_content() => self.templates += 1,
            _ if self.in_foreign_content() && ends_foreign_content(tag) => self.foreign_roots = 0,
            _ => {}
        }
        !self.in_foreign_content()
    }

    /// Takes an end tag.
    pub fn close(&mut self, tag: &[u8]) {
        match tag {
            b"svg" | b"math" => self.foreign_roots = self.foreign_roots.saturating_sub(1),
            // HTML inside these elements has reset the count, and the SVG or MathML around them goes on.
            b"foreignobject" | b"desc" | b"mi" | b"mo" | b"mn" | b"ms" | b"mtext" => {
                self.foreign_roots = self.foreign_roots.max(1);
            }
            b"template" if self.in_template() => {
                self.templates -= 1;
                self.foreign_roots = 0;
            }
            _ if self.in_foreign_content() && (tag == b"button" || ends_foreign_content(tag)) => self.foreign_roots = 0,
            _ => {}
        }
    }

    /// A template's contents are not part of the document.
    pub fn in_template(&self) -> bool {
        self.templates > 0
    }

    pub fn in_foreign_content(&self) -> bool {
        self.foreign_roots > 0
    }
}

/// The HTML elements that cannot stand in SVG or MathML (HTML 13.2.6.5).
#[rustfmt::skip]
fn ends_foreign_content(tag: &[u8]) -> bool {
    matches!(
        tag,
        b"b" | b"big" | b"blockquote" | b"body" | b"br" | b"center" | b"code" | b"dd" | b"div" | b"dl" | b"dt" | b"em"
            | b"embed" | [b'h', b'1'..=b'6'] | b"head" | b"hr" | b"i" | b"img" | b"li" | b"listing" | b"menu" | b"meta"
            | b"nobr" | b"ol" | b"p" | b"pre" | b"ruby" | b"s" | b"small" | b"span" | b"strong" | b"strike" | b"sub"
            | b"sup" | b"table" | b"tt" | b"u" | b"ul" | b"var"
    )
}
