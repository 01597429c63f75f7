//! Tells a web page from the file that was asked for.

use super::robots::Key;
use super::robots::lines::Source;

/// Whether the first thing in `body` is a tag, a doctype or a markup comment.
pub fn starts_with_markup(body: &[u8]) -> bool {
    Source::new(body, false).bytes().trim_ascii_start().starts_with(b"<")
}

/// Whether `body` is a web page that holds no robots.txt record.
///
/// Servers often label a robots.txt as HTML, so a body of only blank lines and comments is a file whatever its type.
pub fn replaces_robots_txt(body: &[u8], content_type: &str) -> bool {
    let is_markup = starts_with_markup(body);
    if !is_markup && !content_type.to_ascii_lowercase().contains("html") {
        return false;
    }
    let source = Source::new(body, false);
    let mut has_text = false;
    let mut has_agent = false;
    for line in source.lines() {
        has_text |= !line.content.trim_ascii().is_empty();
        // A page's scripts hold lines such as `userAgent: …` and `host: …`, which prove nothing.
        let field = line.field().filter(|field| field.spelling.eq_ignore_ascii_case(field.key.name().as_bytes()));
        match field.map(|field| field.key) {
            Some(Key::UserAgent | Key::Disallow | Key::Sitemap) if !is_markup => return false,
            // A block page often echoes the request's User-Agent, so in markup that line counts only with a rule.
            Some(Key::UserAgent) => has_agent = true,
            Some(Key::Allow | Key::Disallow) if has_agent => return false,
            _ => {}
        }
    }
    has_text
}
