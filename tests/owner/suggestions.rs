//! The lines that an audit suggests, judged by what the file means once they are appended.

use robotsd::owner::lint::lint;

use crate::logs::{audit, line};
use crate::{allows, delay};

fn amended(file: &str, log: String) -> String {
    file.to_owned() + &audit(file, &[log]).unwrap().suggest(file.as_bytes()).unwrap()
}

#[test]
fn a_hammering_crawler_gets_a_delay_and_keeps_its_rules() {
    let file = "User-agent: *\nContent-Signal: ai-train=no\nDisallow: /private\n\
        User-agent: OwnBot\nContent-Signal: ai-train=yes\nDisallow: /own";
    let file = amended(file, (line(0, "/", "FastBot") + &line(0, "/", "OwnBot")).repeat(5));
    assert_eq!(["FastBot", "OwnBot", "AnyBot"].map(|agent| delay(&file, agent)), [Some(1000), Some(1000), None]);
    assert_eq!(["/private", "/own"].map(|path| allows(&file, "FastBot", path)), [false, true]);
    assert_eq!(["/private", "/own"].map(|path| allows(&file, "OwnBot", path)), [true, false]);
    assert_eq!(file.matches("ai-train=no").count(), 2);
    assert_eq!(lint(file.as_bytes()), []);
}

#[test]
fn blocking_a_stray_crawler_does_not_reach_the_files_last_group() {
    let file = "User-agent: *\nDisallow: /private\n\nUser-agent: SlowBot\nCrawl-delay: 5";
    let file = amended(file, line(0, "/private", "StrayBot/1.0"));
    assert_eq!(["StrayBot", "SlowBot", "AnyBot"].map(|agent| allows(&file, agent, "/")), [false, true, true]);
    assert_eq!(delay(&file, "SlowBot"), Some(5000));
}

#[test]
fn no_line_is_suggested_against_a_search_engine_or_a_name_that_would_reach_others() {
    let file = "User-agent: *\nDisallow: /private\n";
    let log = ["Googlebot/2.1", "*", "* x", "Googlebot,x", "Googlebot2", "a#b", "bot", "bingbot.x"]
        .map(|name| line(0, "/private", name))
        .concat();
    let added = amended(file, log).split_off(file.len());
    assert!(added.contains("# Googlebot: requests 1, disallowed 1"));
    assert!(added.lines().all(|line| line.is_empty() || line.starts_with('#')), "{added}");
}

#[test]
fn polite_crawlers_need_no_lines() {
    let file = "User-agent: *\nCrawl-delay: 1\nDisallow: /private\n";
    assert_eq!(amended(file, line(0, "/", "GoodBot") + &line(1, "/a", "GoodBot")), file);
}
