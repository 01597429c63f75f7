//! The short cut must agree with the `url` crate, and a URL as judged must be judged as itself.
#![no_main]

use robotsd::formats::url::{Target};

libfuzzer_sys::fuzz_target!(|url: &str| {
    let target = Target::parse(url);
    assert_eq!(target, Target::parse_in_full(url));
    if let Ok(target) = target {
        assert_eq!(Target::parse_in_full(&target.to_string()), Ok(target));
    }
});
