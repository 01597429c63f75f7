//! Any bytes are a sitemap that is read or refused, and one that is cut short gives no URL that the whole does not.
#![no_main]

use robotsd::formats::sitemap::{Location, SitemapReader, declared_encoding};

libfuzzer_sys::fuzz_target!(|sitemap: &[u8]| {
    let encoding = declared_encoding(sitemap);
    let locations = |bytes: &[u8]| -> Vec<Location> { SitemapReader::new(bytes, encoding).flatten().collect() };
    assert!(locations(sitemap).starts_with(&locations(&sitemap[..sitemap.len() * 3 / 4])));
});
