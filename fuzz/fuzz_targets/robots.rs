//! The first line is a path and the rest a file. The file's verdict must be that of its best rule tried alone.
#![no_main]

use robotsd::formats::robots::{Directive, Pattern, Robots};
use robotsd::formats::url::{Target};
use robotsd::base::time::{Moment};
use robotsd::formats::usage::{self, Purpose};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (path, file) = input.split_at(input.iter().position(|&byte| byte == b'\n').unwrap_or(0));
    let robots = Robots::parse(file);
    let rules = robots.for_name("a");
    let _ = (robots.groups(), robots.sitemaps("http://a.example"), robotsd::owner::lint::lint(file));
    assert!(rules.delay(Moment(0)).unwrap_or(0) >= 0 && rules.visit_opens_in(Moment(0)) >= 0);
    assert!(robotsd::formats::compare::robots(&robots, &robots).agents.is_empty());

    let url = format!("http://a.example/{}", String::from_utf8_lossy(path));
    let Ok(target) = Target::parse(&url) else { return };
    let _ = usage::refusal(Purpose::TrainAi, Some(&rules), None, &target);
    let best = rules.rules().filter(|rule| {
        let pattern = Pattern::parse(rule.pattern.as_bytes()).expect("a rule starts with / or *");
        assert_eq!(pattern.as_str(), rule.pattern, "the compared form must be stable");
        pattern.matches(&target) && rule.origin.as_ref().is_none_or(|origin| origin == target.origin())
    });
    let best = best.map(|rule| (rule.pattern.len(), rule.directive)).max();
    let allowed = target.path() == "/robots.txt" || best.is_none_or(|(_, directive)| directive == Directive::Allow);
    assert_eq!(rules.check(&target).allowed(), allowed);
});
