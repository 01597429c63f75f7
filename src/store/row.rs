//! Rows with named fields.

/// Declares a row whose fields are a query's columns, in the same order.
///
/// `derive(FromRow)` would look each column up by name in each row, which can cost more than the query.
macro_rules! row {
    ($(#[$doc:meta])* struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),+ $(,)? }) => {
        $(#[$doc])*
        struct $name {
            $($(#[$field_doc])* $field: $type),+
        }

        impl<'r, R: sqlx::Row> sqlx::FromRow<'r, R> for $name
        where
            usize: sqlx::ColumnIndex<R>,
            $($type: sqlx::Decode<'r, R::Database> + sqlx::Type<R::Database>),+
        {
            fn from_row(row: &'r R) -> sqlx::Result<Self> {
                #[allow(non_camel_case_types, reason = "the variants number the fields")]
                enum Column {
                    $($field),+
                }
                Ok(Self { $($field: row.try_get(Column::$field as usize)?),+ })
            }
        }
    };
}

pub(super) use row;
