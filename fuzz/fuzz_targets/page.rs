//! The first line is the value of each header that is read, and the rest is both the page and its tdmrep.json.
#![no_main]

use robotsd::formats::page::{self, Header, Site};
use robotsd::formats::robots::{Agent};
use robotsd::formats::url::{Target};
use robotsd::base::time::{Moment};
use robotsd::formats::usage::{TdmRep};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (value, html) = input.split_once('\n').unwrap_or(("", input));
    let names = ["X-Robots-Tag", "Robots-Tag", "Content-Usage", "tdm-reservation", "tdm-policy", "Link"];
    let headers = names.map(|name| Header { name: name.into(), value: value.into() });
    let (agent, target) = (Agent::parse("a").unwrap(), Target::parse("http://a.example/b").unwrap());
    let site = Site { robots: None, tdmrep: Some(&TdmRep::parse(html.as_bytes())) };
    let directives = page::read(&agent, &target, &headers, html, site, Moment(0));
    assert!((directives.index && directives.follow) || !directives.restrictions.is_empty());
});
