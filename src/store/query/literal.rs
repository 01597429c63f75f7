//! Writes values as Postgres literals.

use super::{BatchColumn, Value};

pub(super) fn of_value(value: &Value) -> String {
    match value {
        Value::Int(Some(number)) => format!("'{number}'::bigint"),
        Value::Int(None) => "NULL::bigint".into(),
        Value::Text(Some(text)) => quoted(text),
        Value::Text(None) => "NULL::text".into(),
        Value::Bytes(bytes) => of_bytes(bytes),
    }
}

pub(super) fn of_column(column: &BatchColumn) -> String {
    match column {
        BatchColumn::Int(cells) => format!("'{{{}}}'::bigint[]", list(cells, i64::to_string)),
        BatchColumn::Text(cells) => format!("ARRAY[{}]::text[]", list(cells, |text| quoted(text))),
        BatchColumn::Bytes(cells) => format!("ARRAY[{}]::bytea[]", list(cells, |bytes| of_bytes(bytes))),
    }
}

fn list<T>(cells: &[Option<T>], write: impl Fn(&T) -> String) -> String {
    let cells: Vec<String> = cells.iter().map(|cell| cell.as_ref().map_or_else(|| "NULL".into(), &write)).collect();
    cells.join(",")
}

fn of_bytes(bytes: &[u8]) -> String {
    format!("decode('{}', 'hex')", hex::encode(bytes))
}

/// An `E` string reads the same whatever `standard_conforming_strings` is, and sqlx fixes the encoding as UTF-8, in
/// which no byte of another character is a quote or a backslash. A NUL would end the message; as an escape it is refused.
fn quoted(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''").replace('\0', "\\000"))
}

#[cfg(test)]
mod tests {
    use crate::store::Query;

    #[test]
    fn text_stays_text_and_is_not_searched_for_parameters() {
        let query = Query::new("SELECT $1 FROM {batch}").text(r"\'; $2 {now}").texts("name", [Some("'"), None]);
        assert_eq!(
            query.for_postgres_as_text(),
            r"SELECT E'\\''; $2 {now}' FROM unnest(ARRAY[E'''',NULL]::text[]) AS w(name)"
        );
    }
}
