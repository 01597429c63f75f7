//! Reads a query string as a struct.
//!
//! `serde_urlencoded` would replace bytes that are not UTF-8, and so ask about another URL than the one meant. It also
//! takes longer than a whole decision.

use std::borrow::Cow;

use actix_web::HttpRequest;
use serde::de::value::{Error, MapDeserializer};
use serde::de::{Error as _, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};

use super::ApiError;

/// Parses the query string. The value may borrow from it.
#[inline]
pub(super) fn read<'a, T: Deserialize<'a>>(request: &'a HttpRequest) -> Result<T, ApiError> {
    let query = request.query_string();
    T::deserialize(pairs(query)).map_err(|error| {
        let error = error.to_string();
        let error = match error.split_once(" field ") {
            Some((fault @ ("unknown" | "missing" | "duplicate"), rest)) => format!("{fault} parameter {rest}"),
            _ => error,
        };
        // Keeping track of the name costs time, so it is done only to explain a failure.
        match serde_path_to_error::deserialize::<_, T>(pairs(query)) {
            _ if error.starts_with("unknown parameter") => ApiError::BadRequest(format!(
                "{error}; if it belongs to the URL asked about, write that URL's & as %26"
            )),
            Err(located) if located.path().iter().len() > 0 => ApiError::field(&located.path().to_string(), error),
            _ => ApiError::BadRequest(format!("{error} in the query; see /docs")),
        }
    })
}

#[inline]
fn pairs(query: &str) -> impl Deserializer<'_, Error = Error> {
    let ends = memchr::memchr_iter(b'&', query.as_bytes()).chain([query.len()]);
    let pairs = ends.scan(0, |start, end| Some(&query[std::mem::replace(start, end + 1)..end]));
    let pairs = pairs.filter(|pair| !pair.is_empty()).map(|pair| pair.split_once(['=']).unwrap_or((pair, "")));
    MapDeserializer::new(pairs.map(|(name, value)| (Encoded(name), Encoded(value))))
}

/// A name or a value as it was sent.
struct Encoded<'a>(&'a str);

impl<'a> Encoded<'a> {
    #[inline]
    fn decode(self) -> Result<Cow<'a, str>, Error> {
        let decoded = match self.0.contains('+') {
            true => urlencoding::decode(&self.0.replace('+', " ")).map(|text| text.into_owned().into()),
            false => urlencoding::decode(self.0),
        };
        decoded.map_err(|_| Error::custom("it does not decode to UTF-8; write a URL's own % as %25"))
    }
}

macro_rules! parse {
    ($($method:ident => $visit:ident),*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.decode()?.parse().map_err(Error::custom)?)
        }
    )*};
}

impl<'a> Deserializer<'a> for Encoded<'a> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.decode()? {
            Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
            Cow::Owned(text) => visitor.visit_string(text),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        visitor.visit_enum(self.decode()?.into_deserializer())
    }

    parse!(deserialize_bool => visit_bool, deserialize_i64 => visit_i64, deserialize_u64 => visit_u64);

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        i8 i16 i32 u8 u16 u32 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct seq tuple
        tuple_struct map struct identifier ignored_any
    }
}

impl<'a> IntoDeserializer<'a> for Encoded<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn a_query_reads_as_in_the_url_standard_unless_it_is_not_utf8(query in "([a+&=%2é]|%2B|%26|%C3%A9|%C3){0,12}") {
            let standard: Vec<(String, String)> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
            let is_utf8 = standard.iter().all(|(name, value)| ![name, value].iter().any(|text| text.contains('\u{fffd}')));
            prop_assert_eq!(Vec::deserialize(pairs(&query)).ok(), is_utf8.then_some(standard));
        }
    }
}
