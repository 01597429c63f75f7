//! A statement, written once, in either dialect.
//!
//! A query may use these placeholders:
//! - `{batch}`: a table `w` of the columns given to [`Query::ints`] and its like
//! - `{among NAME}`: tests a key against the column `NAME` of that table. Use it rather than a join: if Postgres last
//!   saw a table nearly empty, it would compare each of its rows with each of the batch's
//! - `{response}`: joins to a fetch `f` its response `r`, in a form that Postgres cannot turn around in that way
//! - `{now}`: the database's clock in milliseconds
//! - `{skip_locked}`: locks the selected rows, leaving out those that are locked already

mod literal;

use serde::Serialize;
use sqlx::Arguments;
use sqlx::postgres::PgArguments;
use sqlx::sqlite::SqliteArguments;

enum Value {
    Int(Option<i64>),
    Text(Option<String>),
    Bytes(Vec<u8>),
}

enum BatchColumn {
    Int(Vec<Option<i64>>),
    Text(Vec<Option<String>>),
    Bytes(Vec<Option<Vec<u8>>>),
}

impl BatchColumn {
    fn len(&self) -> usize {
        match self {
            Self::Int(values) => values.len(),
            Self::Text(values) => values.len(),
            Self::Bytes(values) => values.len(),
        }
    }
}

/// A macro, because the drivers' argument types share no trait that takes these values.
macro_rules! add_values {
    ($arguments:ident, $values:expr) => {
        for value in $values {
            match value {
                Value::Int(value) => $arguments.add(value),
                Value::Text(value) => $arguments.add(value),
                Value::Bytes(value) => $arguments.add(value),
            }
            .map_err(sqlx::Error::Encode)?;
        }
    };
}

/// One cell of a batch as SQLite receives it, inside JSON.
#[derive(Serialize)]
#[serde(untagged)]
enum JsonCell<'a> {
    Int(Option<i64>),
    Text(Option<&'a str>),
    /// Where its bytes start, from 1, in the one parameter that holds those of all cells; and their length.
    Span(Option<(usize, usize)>),
}

/// A statement with its parameters. Only text written in this module tree may go into `text`.
pub(super) struct Query {
    text: String,
    values: Vec<Value>,
    columns: Vec<(&'static str, BatchColumn)>,
}

impl Query {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), values: Vec::new(), columns: Vec::new() }
    }

    /// Binds the next `$n` to an integer.
    pub fn int(mut self, value: impl Into<Option<i64>>) -> Self {
        self.values.push(Value::Int(value.into()));
        self
    }

    /// Binds the next `$n` to text.
    pub fn text<'a>(mut self, value: impl Into<Option<&'a str>>) -> Self {
        self.values.push(Value::Text(value.into().map(str::to_owned)));
        self
    }

    /// Binds the next `$n` to bytes.
    pub fn bytes(mut self, value: &[u8]) -> Self {
        self.values.push(Value::Bytes(value.to_vec()));
        self
    }

    pub fn ints<T: Into<Option<i64>>>(self, name: &'static str, values: impl IntoIterator<Item = T>) -> Self {
        self.column(name, BatchColumn::Int(values.into_iter().map(Into::into).collect()))
    }

    pub fn texts<'a, T: Into<Option<&'a str>>>(self, name: &'static str, values: impl IntoIterator<Item = T>) -> Self {
        self.column(name, BatchColumn::Text(values.into_iter().map(|value| value.into().map(str::to_owned)).collect()))
    }

    pub fn blobs<T: Into<Option<Vec<u8>>>>(self, name: &'static str, values: impl IntoIterator<Item = T>) -> Self {
        self.column(name, BatchColumn::Bytes(values.into_iter().map(Into::into).collect()))
    }

    /// Adds a column to `{batch}`.
    fn column(mut self, name: &'static str, column: BatchColumn) -> Self {
        self.columns.push((name, column));
        self
    }

    pub fn has_empty_batch(&self) -> bool {
        self.columns.first().is_some_and(|(_, column)| column.len() == 0)
    }

    /// The text with each `{among NAME}` replaced by what `test` makes of the column's place and name.
    fn with_key_tests(&self, test: impl Fn(usize, &str) -> String) -> String {
        let replace = |text: String, (at, (name, _)): (usize, &(&str, BatchColumn))| match text.contains("{among ") {
            true => text.replace(&format!("{{among {name}}}"), &test(at, name)),
            false => text,
        };
        self.columns.iter().enumerate().fold(self.text.clone(), replace)
    }

    pub fn for_sqlite(self) -> sqlx::Result<(String, SqliteArguments)> {
        let mut arguments = SqliteArguments::default();
        let (rows, bytes) = (self.values.len() + 1, self.values.len() + 2);
        let selected = self.columns.iter().enumerate().map(|(at, (name, column))| match column {
            BatchColumn::Bytes(_) => {
                format!("substr(${bytes}, value ->> '$[{at}][0]', value ->> '$[{at}][1]') AS {name}")
            }
            _ => format!("value ->> '$[{at}]' AS {name}"),
        });
        let selected = selected.collect::<Vec<_>>().join(", ");
        let text = self
            .with_key_tests(|_, name| format!("IN (SELECT {name} FROM {{batch}})"))
            .replace("{batch}", &format!("(SELECT {selected} FROM jsonb_each(${rows})) AS w"))
            .replace("{response}", "JOIN responses r ON r.id = f.response_id")
            .replace("{now}", "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)")
            .replace("{skip_locked}", "");
        add_values!(arguments, self.values);
        if let Some((_, first)) = self.columns.first() {
            let mut bytes = Vec::new();
            let mut append = |cell: &Vec<u8>| {
                bytes.extend_from_slice(cell);
                (bytes.len() - cell.len() + 1, cell.len())
            };
            let row = |row: usize| -> Vec<JsonCell<'_>> {
                let cells = self.columns.iter().map(|(_, column)| match column {
                    BatchColumn::Int(values) => JsonCell::Int(values[row]),
                    BatchColumn::Text(values) => JsonCell::Text(values[row].as_deref()),
                    BatchColumn::Bytes(values) => JsonCell::Span(values[row].as_ref().map(&mut append)),
                });
                cells.collect()
            };
            let rows = serde_json::to_string(&(0..first.len()).map(row).collect::<Vec<_>>());
            add_values!(arguments, [Value::Text(Some(rows.expect("cells are plain data"))), Value::Bytes(bytes)]);
        }
        Ok((text, arguments))
    }

    /// The text in Postgres's dialect. The columns are the parameters that follow the values.
    fn postgres_text(&self) -> String {
        let arrays: Vec<_> = (1..=self.columns.len()).map(|at| format!("${}", self.values.len() + at)).collect();
        let names: Vec<_> = self.columns.iter().map(|(name, _)| *name).collect();
        self.with_key_tests(|at, _| format!("= ANY ({})", arrays[at]))
            .replace("{batch}", &format!("unnest({}) AS w({})", arrays.join(", "), names.join(", ")))
            .replace("{response}", "CROSS JOIN LATERAL (SELECT * FROM responses WHERE id = f.response_id OFFSET 0) r")
            .replace("{now}", "(date_part('epoch', clock_timestamp()) * 1000)::bigint")
            .replace("{skip_locked}", "FOR UPDATE SKIP LOCKED")
    }

    /// The statement with a literal in place of each parameter, so that several can be sent at once. A column can be
    /// named as a parameter too, by the number that follows those of the values.
    pub fn for_postgres_as_text(&self) -> String {
        let template = self.postgres_text();
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let rest = piece.trim_start_matches(|digit: char| digit.is_ascii_digit());
            let number: usize = piece[..piece.len() - rest.len()].parse().expect("each $ starts a parameter");
            text += &match self.values.get(number - 1) {
                Some(value) => literal::of_value(value),
                None => literal::of_column(&self.columns[number - 1 - self.values.len()].1),
            };
            text += rest;
        }
        text
    }

    pub fn for_postgres(self) -> sqlx::Result<(String, PgArguments)> {
        let mut arguments = PgArguments::default();
        let text = self.postgres_text();
        add_values!(arguments, self.values);
        for (_, column) in self.columns {
            match column {
                BatchColumn::Int(values) => arguments.add(values),
                BatchColumn::Text(values) => arguments.add(values),
                BatchColumn::Bytes(values) => arguments.add(values),
            }
            .map_err(sqlx::Error::Encode)?;
        }
        Ok((text, arguments))
    }
}
