//! Quotes text from files and logs so that a terminal shows it and does not act on it.

const MAX_CHARACTERS: usize = 80;

/// The text with control, invisible and direction-changing characters written as escapes.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

/// The printable start of the bytes.
pub(crate) fn excerpt(bytes: impl AsRef<[u8]>) -> String {
    let bytes = bytes.as_ref();
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * (MAX_CHARACTERS + 1))]);
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(&text),
    }
}
