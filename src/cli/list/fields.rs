//! Splits a row into fields (RFC 4180). Unlike the csv crate it tells which were quoted and where each lay, so that a
//! URL can keep its commas and a stray quote spoils only its own line.

use std::borrow::Cow;
use std::ops::Range;

pub struct Field<'a> {
    /// Without quotes, or blanks around it.
    pub text: Cow<'a, str>,
    pub is_quoted: bool,
    /// Its place in the row.
    pub span: Range<usize>,
}

/// The text without blanks or invisible marks around it.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|character: char| {
        character.is_whitespace() || matches!(character, '\u{feff}' | '\u{200b}' | '\x1a')
    })
}

/// The fields, unless a quote is left open. `separator` is ASCII.
pub fn split(row: &str, separator: char) -> Option<Vec<Field<'_>>> {
    let (mut fields, mut start) = (Vec::new(), 0);
    while start <= row.len() {
        let end_from = |from: usize| row[from..].find(separator).map_or(row.len(), |length| from + length);
        let end = end_from(start);
        let mut field = Field { text: trim(&row[start..end]).into(), is_quoted: false, span: start..end };
        if field.text.starts_with('"') {
            let inside = start + row[start..].find('"')? + 1;
            let closing = inside + closing_quote(&row[inside..])?;
            let end = end_from(closing);
            if trim(&row[closing + 1..end]).is_empty() {
                let text = trim(&row[inside..closing]).replace("\"\"", "\"").into();
                field = Field { text, is_quoted: true, span: start..end };
            }
        }
        start = field.span.end + 1;
        fields.push(field);
    }
    Some(fields)
}

/// The first quote that is not one of a pair.
fn closing_quote(text: &str) -> Option<usize> {
    let mut from = 0;
    loop {
        let quote = from + text[from..].find('"')?;
        if !text[quote + 1..].starts_with('"') {
            return Some(quote);
        }
        from = quote + 2;
    }
}

/// The text of adjacent fields as one, with the separators between them. A quoted field stands alone.
pub fn joined(row: &str, fields: &[Field<'_>]) -> String {
    match fields {
        [first, .., last] if !first.is_quoted => trim(&row[first.span.start..last.span.end]).to_owned(),
        _ => fields.first().map(|field| field.text.to_string()).unwrap_or_default(),
    }
}
