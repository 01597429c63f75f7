//! The log audit.

use robotsd::formats::robots::Robots;
use robotsd::owner::logs::{LogAudit, LogError, LogReport};
use serde_json::json;

use crate::windows_forms;

const FILE: &str = "User-agent: *\nCrawl-delay: 10\nDisallow: /private\nDisallow: /café\nDisallow: /a\"b\n\n\
    User-agent: Googlebot\nDisallow: /images\n";
const START: i64 = 1_772_528_400;

/// A combined line for a request so many seconds after [`START`].
pub fn line(second: i64, path: &str, user_agent: &str) -> String {
    let time = jiff::Timestamp::from_second(START + second).unwrap().strftime("%d/%b/%Y:%H:%M:%S +0000");
    format!("192.0.2.1 - - [{time}] \"GET {path} HTTP/1.1\" 200 100 \"-\" \"{user_agent}\"\n")
}

fn lines(seconds: impl IntoIterator<Item = i64>) -> String {
    seconds.into_iter().map(|second| line(second, "/", "ExampleBot/1.0")).collect()
}

/// Audits logs as Apache's, whose times are the starts of requests.
pub fn audit(robots_txt: &str, logs: &[impl AsRef<[u8]>]) -> Result<LogReport, LogError> {
    let robots = Robots::parse(robots_txt.as_bytes());
    let mut audit = LogAudit::new(&robots);
    audit.take_times_as_starts();
    logs.iter().for_each(|log| audit.add("access.log", log.as_ref()));
    audit.run()
}

/// `too_soon` and `peak_per_second` of the busiest crawler.
fn rate(robots_txt: &str, logs: &[String]) -> (u64, u64) {
    let busiest = &audit(robots_txt, logs).unwrap().agents[0];
    (busiest.too_soon, busiest.peak_per_second)
}

#[test]
fn crawlers_are_counted_busiest_first_and_browsers_apart() {
    let log = [
        line(0, "/private", "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"),
        line(0, "/private/a", "ExampleBot/1.0"),
        line(0, "/b", "examplebot/2.0 (+https://example.com)"),
        line(10, "/c", "ExampleBot"),
        line(11, "/private", "Mozilla/5.0 (Linux; Android 9; CUBOT X19) Chrome/120.0 Safari/537.36"),
        line(11, "/private", "-"),
    ];
    let report = audit(FILE, &[log.concat()]).unwrap();
    let expected = json!([
        {"agent": "examplebot", "requests": 3, "bytes": 300, "disallowed": 1, "too_soon": 1, "peak_per_second": 2},
        {"agent": "googlebot", "requests": 1, "bytes": 100, "disallowed": 0, "too_soon": 0, "peak_per_second": 1},
    ]);
    assert_eq!((json!(report.agents), report.unnamed_requests), (expected, 2));
}

#[test]
fn a_crawler_is_judged_under_its_token_and_its_documented_fallback() {
    for (header, name, disallowed) in [
        ("Googlebot-Image/1.0", "googlebot-image", 1),
        ("Mozilla/5.0 (compatible; Yahoo! Slurp; http://help.yahoo.com/)", "slurp", 0),
        ("Mozilla/5.0 (X11; Linux x86_64) Chrome/120.0 Safari/537.36 TailBot/1.0", "tailbot", 0),
        ("Mozilla/5.0 (X11; rv:120.0) Firefox/120.0 (FlipboardRSS/1.2; +http://bot.localhost/)", "flipboardrss", 0),
        (
            "Mozilla/5.0 (Linux; Android 11; moto g) Chrome/120.0 Mobile Safari/537.36 Chrome-Lighthouse",
            "chrome-lighthouse",
            0,
        ),
        (
            "Mozilla/5.0 (X11) AppleWebKit/537.36 (KHTML, like Gecko; Yahoo Link Preview) Safari/537.36",
            "yahoo link preview",
            0,
        ),
        ("Mozilla/5.0 (X11; GoogleOther; +http://bot.localhost/) Safari/537.36", "googleother", 0),
        ("ExampleBot/1.0 (like Googlebot)", "examplebot", 0),
    ] {
        let found = &audit(FILE, &[line(0, "/images/a.png", header)]).unwrap().agents[0];
        assert_eq!((found.agent.as_str(), found.disallowed), (name, disallowed));
    }
}

#[test]
fn a_phone_or_an_app_that_shares_a_crawlers_name_is_a_browser() {
    let log = [
        "Mozilla/5.0 (Linux; Android 9; RED H1A1000) Chrome/120.0 Safari/537.36",
        "Mozilla/5.0 (Linux; Android 9; KFMAWI) Silk/120.3 like Chrome/120.0 Safari/537.36",
        "Mozilla/5.0 (Macintosh) Retool/1.0 Chrome/120.0 Electron/28.0 Safari/537.36",
    ];
    assert_eq!(audit(FILE, &[log.map(|header| line(0, "/", header)).concat()]).unwrap().unnamed_requests, 3);
}

#[test]
fn every_format_and_escape_gives_the_same_report() {
    let caddy = |ts, uri| {
        let request = json!({"uri": uri, "headers": {"User-Agent": ["ExampleBot/1.0 (\"x\")"]}});
        format!("{}\n", json!({"ts": ts, "request": request, "size": 100, "status": 200}))
    };
    let apache = [line(0, r"/caf\xc3\xa9", r#"ExampleBot/1.0 (\"x\")"#), line(5, r#"/a\"b"#, "ExampleBot")].concat();
    let nginx = apache.replace(r#"\""#, r"\x22").replace('\n', " \"203.0.113.7\"\n");
    let expected = audit(FILE, &[&apache]).unwrap();
    assert_eq!((expected.agents[0].disallowed, expected.agents[0].too_soon), (2, 1));
    let others = [
        nginx,
        apache.replace("192.0.2.1 - -", "example.com:443 [2001:db8::1] - jo ann"),
        apache.replace("09:00:05 +0000", "10:30:05 +0130"),
        apache.replace("GET /", "GET http://example.com/"),
        caddy(json!(START * 1000), "/caf%C3%A9") + &caddy(json!((START + 5) * 1_000_000_000), "/a\"b"),
        caddy(json!(START as f64 + 0.25), "/caf%C3%A9") + &caddy(json!("2026-03-03T09:00:05.5Z"), "/a\"b"),
    ];
    for log in others.map(String::into_bytes).into_iter().chain(windows_forms(&apache)) {
        assert_eq!(audit(FILE, &[&log]).unwrap(), expected, "{}", String::from_utf8_lossy(&log));
    }
}

#[test]
fn a_malformed_request_counts_but_is_not_judged() {
    let log = line(0, "/", "ExampleBot").replace("GET / HTTP/1.1\" 200 100", r#"\x16\x03" 400 -"#);
    let found = &audit("User-agent: *\nDisallow: /", &[log]).unwrap().agents[0];
    assert_eq!((found.requests, found.bytes, found.disallowed), (1, 0, 0));
}

#[test]
fn only_a_request_that_is_surely_early_is_too_soon() {
    assert_eq!(rate(FILE, &[lines([0, 10, 19, 29])]), (1, 1));
    assert_eq!(rate("Crawl-delay: 1.5", &[lines([0, 1, 3, 3])]), (1, 2));
    assert_eq!(rate("Crawl-delay: 0.5", &[lines([0, 0, 1, 1, 1])]), (1, 3));
    assert_eq!(rate("", &[lines([0, 0, 0])]), (0, 3));
    assert_eq!(rate(FILE, &[line(0, "/robots.txt", "ExampleBot") + &lines([0])]), (0, 2));
}

#[test]
fn the_order_of_lines_and_of_logs_does_not_matter() {
    assert_eq!(rate(FILE, &[lines([0, 20, 10, 30, 20])]), (1, 2));
    // Two servers' logs, each longer than the window in which lines are sorted.
    let [one, other] = [0, 5].map(|offset| lines((0..40_000).map(|step| 10 * step + offset)));
    assert_eq!(rate(FILE, &[other, one]), (79_999, 1));
    let newer_then_older = lines((40_000..80_000).chain(0..40_000).map(|step| 10 * step));
    assert_eq!(rate(FILE, &[newer_then_older]), (0, 1));
}

#[test]
fn unreadable_lines_are_counted_and_the_first_are_shown_as_text() {
    let log = format!("\u{1B}[2J\n\n{}\n{}{}", "x".repeat(3 << 20), "junk\n".repeat(7), lines([0]));
    let report = audit(FILE, &[log]).unwrap();
    assert_eq!((report.unreadable_lines, report.agents[0].requests), (9, 1));
    assert_eq!(report.first_unreadable.iter().map(|shown| shown.line).collect::<Vec<_>>(), [1, 3, 4, 5, 6]);
    assert_eq!(report.first_unreadable[0].text, r"\u{1b}[2J");
}

#[test]
fn a_log_without_a_readable_line_is_an_error_that_names_the_formats() {
    let common_format = "192.0.2.1 - - [03/Mar/2026:09:00:00 +0000] \"GET / HTTP/1.1\" 200 100\n".to_owned();
    let message = audit(FILE, &[lines([0]), common_format]).unwrap_err().to_string();
    assert!(["access.log", "combined", "Caddy"].iter().all(|word| message.contains(word)), "{message}");
    assert_eq!(audit(FILE, &[""]).unwrap(), LogReport::default());
}

#[test]
fn a_flood_of_names_is_bounded_and_hides_no_busy_crawler() {
    let name = |step| if step >= 10_000 && step % 10 == 0 { "LateBot".to_owned() } else { format!("bot{step}") };
    let report = audit(FILE, &[(0..20_000).map(|step| line(step, "/", &name(step))).collect::<String>()]).unwrap();
    assert!(report.agents.len() <= 4096);
    assert_eq!(report.agents[0].agent, "latebot");
    assert!(report.agents[0].requests >= 999);
    assert_eq!(report.untracked_requests + report.agents.iter().map(|agent| agent.requests).sum::<u64>(), 20_000);
}
