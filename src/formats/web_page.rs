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
    if !content_type.to_ascii_lowercase().contains("html") && !starts_with_markup(body) {
        return false;
    }
    let source = Source::new(body, false);
    let mut has_text = false;
    for line in source.lines() {
        has_text |= !line.content.trim_ascii().is_empty();
        // A page's scripts hold lines such as `userAgent: …`, `host: …` and `allow: …`, which prove nothing.
        if let Some(field) = line.field()
            && matches!(field.key, Key::UserAgent | Key::Disallow | Key::Sitemap)
            && field.spelling.eq_ignore_ascii_case(field.key.name().as_bytes())
        {
            return false;
        }
    }
    has_text
}
