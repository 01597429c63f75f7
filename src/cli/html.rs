//! A self-contained page in which text stays text. Only string literals can become markup.

use std::fmt::{self, Display};

use super::table::Column;
use super::terminal::escape_controls;

/// Should some text ever get past the escaping, it could still neither run nor load anything.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

#[derive(Default)]
pub struct Html(String);

impl Html {
    pub fn markup(&mut self, markup: &'static str) -> &mut Self {
        self.0 += markup;
        self
    }

    /// It is also safe as the value of a quoted attribute.
    pub fn text(&mut self, text: impl Display) -> &mut Self {
        self.0 += &quick_xml::escape::escape(escape_controls(&text.to_string()));
        self
    }

    pub fn element(&mut self, tag: &'static str, text: impl Display) -> &mut Self {
        self.open(tag, &[]).text(text).close(tag)
    }

    pub fn open(&mut self, tag: &'static str, attributes: &[(&'static str, &dyn Display)]) -> &mut Self {
        self.markup("<").markup(tag);
        for (name, value) in attributes {
            self.markup(" ").markup(name).markup("=\"").text(value).markup("\"");
        }
        self.markup(">")
    }

    pub fn close(&mut self, tag: &'static str) -> &mut Self {
        self.markup("</").markup(tag).markup(">\n")
    }

    pub fn list(&mut self, items: impl IntoIterator<Item = impl Display>) -> &mut Self {
        self.markup("<ul>");
        for item in items {
            self.element("li", item);
        }
        self.close("ul")
    }

    pub fn table<const N: usize>(&mut self, columns: [Column; N], rows: impl IntoIterator<Item = [String; N]>) {
        let class = |column: Column| if matches!(column, Column::Right(_)) { "number" } else { "text" };
        let heading = |(Column::Left(text) | Column::Right(text)): Column| text;
        self.markup("<table><thead><tr>");
        for column in columns {
            self.open("th", &[("class", &class(column))]).text(heading(column)).close("th");
        }
        self.markup("</tr></thead><tbody>");
        for row in rows {
            self.markup("<tr>");
            for (cell, column) in row.iter().zip(columns) {
                // On a narrow screen, a row becomes a block in which each cell carries its heading.
                self.open("td", &[("class", &class(column)), ("data-heading", &heading(column))]);
                self.text(cell).close("td");
            }
            self.close("tr");
        }
        self.markup("</tbody></table>\n");
    }

    /// A whole page, of which `write_body` writes all below the title.
    pub fn page(title: &str, write_body: impl FnOnce(&mut Self)) -> Self {
        let mut html = Self::default();
        html.markup("<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n");
        html.open("meta", &[("http-equiv", &"Content-Security-Policy"), ("content", &POLICY)]);
        html.open("meta", &[("name", &"viewport"), ("content", &"width=device-width, initial-scale=1")]);
        html.element("title", title).markup("<style>\n").markup(include_str!("page.css")).close("style");
        html.markup("</head><body>\n").element("h1", title);
        write_body(&mut html);
        html.markup("</body></html>\n");
        html
    }
}

impl Display for Html {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
