//! The linter.

use robotsd::owner::lint::Code::{self, *};
use robotsd::owner::lint::lint;

use crate::{allows, windows_forms};

fn codes(file: impl AsRef<[u8]>) -> Vec<(u32, Code)> {
    lint(file.as_ref()).iter().map(|finding| (finding.line, finding.code)).collect()
}

#[test]
fn a_clean_file_has_no_findings() {
    let file = "# Hello\nuser-agent : *\nCrawl-delay: 0.5\nContent-Signal: ai-train=no\nAllow: /\nAllow: /a/b$ # why\n\
        Disallow: /a\nDisallow: *.pdf$\nDisallow: /caf%C3%A9\nDisallow: /café\nDisallow: /wiki/Sitemap:All\n\n\
        User-agent: MJ12bot\nUser-agent: Offline Explorer\nUser-agent: Googlebot/2.1\nContent-Usage: train-ai=n\nDisallow: /a\n\n\
        User-agent: FreeBot\nContent-Signal: ai-train=yes\nCrawl-delay: 5\nDisallow:\n\nSitemap: https://example.com/sitemap.xml";
    assert_eq!(lint(file.as_bytes()), []);
    assert_eq!(codes(""), []);
}

#[test]
fn an_agent_given_only_a_delay_is_told_that_it_loses_the_general_rules() {
    let general = "User-agent: *\nDisallow: /private\n\n";
    let file = format!("{general}User-agent: SlowBot\nCrawl-delay: 10\n");
    assert!(allows(&file, "SlowBot", "/private"));
    assert_eq!(codes(&file), [(4, DelayDropsRules)]);
    assert_eq!(codes(format!("{file}\nUser-agent: FreeBot\nDisallow:\n")), [(4, DelayDropsRules)]);
    assert_eq!(codes(file.replace("/private", "")), [], "there is nothing to lose");
    assert_eq!(codes(format!("User-agent: slowbot\nDisallow: /x\n{file}")), [], "it has rules of its own");
}

#[test]
fn a_group_without_rules_is_told_what_it_inherits_from_the_next() {
    let file = "User-agent: *\nCrawl-delay: 5\n\nUser-agent: BadBot\nDisallow: /\n";
    assert!(!allows(file, "AnyBot", "/"));
    assert_eq!(codes(file), [(1, GroupsMerge)]);
    assert!(lint(file.as_bytes())[0].message.contains("`Disallow: /` on line 5"));
    assert_eq!(codes(file.replace("Crawl-delay: 5", "Sitemap: https://example.com/s.xml")), [(1, GroupsMerge)]);
    assert_eq!(codes(file.replace("5\n", "5\nDisallow:\n")), []);
    assert_eq!(codes(file.replace("BadBot", "*")), [], "both are for the same agents");
}

#[test]
fn each_faulty_line_gets_its_code() {
    let cases = [
        ("Dissallow: /a", Typo),
        ("Disallop: /a", Typo),
        ("Alow: /a", Typo),
        ("Disallow /a", MissingColon),
        ("Disallow /a /b", MissingColon),
        ("Disallow: /a<br>", Litter),
        ("\u{A0}Disallow: /a", Litter),
        ("Noindex: /a", UnknownKey),
        ("https://example.com/sitemap.xml", UnreadableLine),
        ("Disallow: /a Disallow: /b", JoinedLines),
        ("Disallow: private/", PathWithoutSlash),
        ("Allow: .css", PathWithoutSlash),
        ("Disallow: https://example.com/a", AbsoluteUrl),
        ("Disallow: /a /b", SpaceInPath),
        ("Disallow: /a,/b", SeveralValues),
        ("Sitemap: https://example.com/a.xml, b.xml", SeveralValues),
        ("Sitemap: https://example.com/a.xml\u{200B}", StrayCharacter),
        ("User-agent: Owl\u{200B}Bot", UnreadableAgent),
        ("Content-Usage: train-ai=no", UnreadableUsage),
        ("Content-Usage: Train-AI=n", UnreadableUsage),
        ("Content-Usage: train-ai=n; search=n", UnreadableUsage),
        ("Content-Usage: /a train-ai=n search=y", UnreadableUsage),
        ("Content-Signal: search=yes, train-ai=no", UnreadableUsage),
        ("Content-Signal: search=yes, ai-training=no", UnreadableUsage),
        ("Content-Signal: ai-train", UnreadableUsage),
        ("Crawl-delay: soon", UnreadableDelay),
        ("Crawl-delay: -1", UnreadableDelay),
        ("Request-rate: 10", UnreadableDelay),
        ("Visit-time: night", UnreadableDelay),
        ("Sitemap: /sitemap.xml", RelativeSitemap),
        ("Disallow: /robots.txt", OverriddenRule),
        ("Disallow: /%7Ejoe", GoogleDiffers),
        ("User-agent:", UnreadableAgent),
        ("User-agent: *bot", UnreadableAgent),
        ("User-agent: OneBot, OtherBot", GoogleDiffers),
        ("User-agent: Googlebot2", GoogleDiffers),
        ("User-agent: */1.0", GoogleDiffers),
    ];
    for (line, code) in cases {
        assert_eq!(codes(format!("User-agent: *\n{line}\n")), [(2, code)], "{line}");
    }
    assert_eq!(codes("Disallow: /a\nCrawl-delay: 1\n"), [(1, RuleOutsideGroup), (2, DelayOutsideGroup)]);
    assert_eq!(codes(b"User-agent: *\nDisallow: /caf\xE9\n"), [(2, GoogleDiffers)]);
    assert_eq!(codes(format!("User-agent: *\nDisallow: /{}\n", "a".repeat(17_000))), [(2, GoogleDiffers)]);
}

#[test]
fn the_fix_for_a_dead_path_is_a_rule_that_works() {
    let cases = [
        ("\\admin\\", "/admin/x"),
        ("/\\admin\\", "/admin/x"),
        ("/*\\.pdf$", "/a.pdf"),
        ("/admin\u{200B}", "/admin"),
        ("\u{FEFF}/ad\u{AD}min", "/admin"),
        ("\"/admin\"", "/admin"),
        ("^/admin", "/admin"),
        ("./admin", "/admin"),
        ("／admin", "/admin"),
        ("www.example.com/admin", "/admin"),
        ("index.php/admin", "/index.php/admin"),
        ("my files", "/my%20files"),
        (".pdf", "/a.pdf"),
    ];
    for (written, path) in cases {
        let findings = lint(format!("User-agent: *\nDisallow: {written}\n").as_bytes());
        let meant = findings[0].fix.as_ref().unwrap().split('`').nth(1).unwrap();
        let fixed = format!("User-agent: *\nDisallow: {meant}\n");
        assert!(codes(&fixed).is_empty() && !allows(&fixed, "AnyBot", path), "{written} became {meant}");
    }
    assert_eq!(codes("User-agent: *\nDisallow: /می\u{200C}شود\nDisallow: /हिन्दी\nDisallow: /a,b;c"), []);
}

#[test]
fn a_refusal_that_does_not_reach_a_named_crawler_is_reported() {
    let of = |group: &str| codes(format!("User-agent: *\nContent-Signal: ai-train=no\nDisallow: /a\n\n{group}\n"));
    assert_eq!(of("User-agent: GPTBot\nDisallow: /a"), [(5, GroupDropsUsage)]);
    assert_eq!(of("User-agent: GPTBot\nContent-Signal: search=yes\nDisallow:"), [(5, GroupDropsUsage)]);
    assert_eq!(of("User-agent: GPTBot\nDisallow: /\nAllow: /b"), [(5, GroupDropsUsage)]);
    assert_eq!(of("User-agent: A\nContent-Usage: train-ai=n\nUser-agent: B\nDisallow:"), [(7, GroupDropsUsage)]);
    assert_eq!(of("User-agent: GPTBot\nDisallow: /"), [], "it may fetch nothing");
    assert_eq!(of("User-agent: GPTBot\nContent-Usage: train-ai=y\nDisallow:"), [], "it is an exception");
    assert_eq!(of("User-agent: A\nDisallow:\n\nUser-agent: a\nContent-Signal: ai-train=no"), []);

    let above = "Content-Signal: ai-train=no\n\nUser-agent: GPTBot\nAllow: /\n";
    assert_eq!(codes(above), [(1, UsageOutsideGroup), (3, GroupDropsUsage)]);
    assert_eq!(codes("User-agent: *\nContent-Signal: search=yes, other=yes\nContent-Usage: /open/\n"), []);
}

#[test]
fn a_rule_that_never_decides_is_reported() {
    let of = |rules: &str| codes(format!("User-agent: *\n{rules}\n"));
    assert_eq!(of("Disallow: /a\nDisallow: /a"), [(3, RedundantRule)]);
    assert_eq!(of("Disallow: /a\nAllow: /a"), [(2, OverriddenRule)]);
    assert_eq!(of("Allow: /a/\nDisallow: /a/*"), [(2, OverriddenRule)]);
    assert_eq!(of("Disallow: /a$\nAllow: /a*"), [(2, OverriddenRule)]);
    assert_eq!(of("Allow: /\n\nUser-agent: *\nDisallow: /"), [(5, OverriddenRule)]);
    assert_eq!(of("Allow: /a$\nDisallow: /a*"), []);
    assert_eq!(of("Allow: /\n\nUser-agent: OtherBot\nDisallow: /"), []);
}

#[test]
fn an_allowed_index_page_is_reported_only_where_google_opens_its_folder() {
    let file = "User-agent: *\nDisallow: /a/\nAllow: /a/index.html\nAllow: /b/index.html\n";
    assert_eq!(codes(file), [(3, GoogleDiffers)]);
    assert_eq!(codes(format!("{file}Allow: /a/$\n")), []);
}

#[test]
fn a_web_page_is_one_finding() {
    assert_eq!(codes("\n<!DOCTYPE html>\n<script>\nhost: 'a',\nallow: true\n</script>\nNot found\n"), [(2, Html)]);
    assert_eq!(codes("<!-- version 3 -->\nUser-agent: *\nDisallow: /a\n"), [(1, UnreadableLine)]);
}

#[test]
fn the_size_is_reported_on_the_first_line_past_500_kib() {
    let full = format!("#{}\n", "-".repeat(98)).repeat(5120);
    assert_eq!(codes(&full), []);
    assert_eq!(codes(full + "#\n"), [(5121, TooLarge)]);
}

#[test]
fn a_flood_of_one_code_is_counted_and_hides_no_other() {
    let file = format!("User-agent: *\n{}User-agent: SlowBot\nCrawl-delay: 1\n", "Disallow: /a\n".repeat(1001));
    let findings = lint(file.as_bytes());
    assert_eq!(findings.len(), 52);
    assert_eq!([findings[50].code, findings[51].code], [DelayDropsRules, MoreFindings]);
    assert!(findings[51].message.ends_with("950 redundant_rule"));
}

#[test]
fn a_file_saved_on_windows_has_the_same_findings() {
    let file = "User-agent: *\nDisalow: café\n\nUser-agent: SlowBot\nCrawl-delay: 1\n";
    assert_eq!(codes(file).len(), 3);
    for form in windows_forms(file) {
        assert_eq!(lint(&form), lint(file.as_bytes()));
    }
}

#[test]
fn quoted_text_is_short_and_cannot_drive_a_terminal() {
    let findings = lint(format!("hello \u{1B}[2J\u{202E}{}", "x".repeat(9000)).as_bytes());
    assert!(findings[0].message.contains(r"hello \u{1b}[2J\u{202e}x"));
    assert!(findings[0].message.len() < 200);
}
