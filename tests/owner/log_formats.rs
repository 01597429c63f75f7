//! The formats of access logs, and what each tells about when a request began.

use robotsd::formats::robots::Robots;
use robotsd::owner::logs::{LogAudit, LogError, LogReport};
use serde_json::json;

const FILE: &str = "User-agent: *\nCrawl-delay: 10\nDisallow: /caf%C3%A9?sort=\n";
const HEADER: &str = "Mozilla/5.0 (compatible; OwlBot/1.2; +http://bot.localhost/)";

fn audit(log: &str) -> Result<LogReport, LogError> {
    let robots = Robots::parse(FILE.as_bytes());
    let mut audit = LogAudit::new(&robots);
    audit.add("access.log", log.as_bytes());
    audit.run()
}

/// A line in the form, for a request that ran from `start` to `end`, in seconds after nine o'clock.
fn line(form: &str, start: f64, end: f64) -> String {
    let clock = |seconds: f64| format!("09:{:02}:{:06.3}", seconds as u32 / 60, seconds % 60.0);
    let values = [
        ("@URI", "/caf%C3%A9?sort=1".to_owned()),
        ("@UA+", HEADER.replace(' ', "+")),
        ("@UA%", HEADER.replace(' ', "%20")),
        ("@UA", HEADER.to_owned()),
        ("@START", clock(start)),
        ("@END.", clock(end)),
        ("@END", clock(end)[..8].to_owned()),
        ("@EPOCH", format!("{:.3}", 1_772_528_400.0 + end)),
        ("@SECONDS", format!("{:.3}", end - start)),
        ("@MILLIS", format!("{:.0}", (end - start) * 1000.0)),
    ];
    values.iter().fold(form.to_owned(), |line, (name, value)| line.replace(name, value)) + "\n"
}

fn too_soon(form: &str, requests: &[(f64, f64)]) -> u64 {
    let log: String = requests.iter().map(|&(start, end)| line(form, start, end)).collect();
    audit(&log).unwrap().agents[0].too_soon
}

const COMBINED: &str = r#"192.0.2.1 - - [03/Mar/2026:@END +0000] "GET @URI HTTP/1.1" 200 512 "-" "@UA""#;

/// Forms that do not say when a request began.
const UNTIMED: [&str; 11] = [
    COMBINED,
    r#"192.0.2.1 - - [2026-03-03T@END+00:00]  4711 "GET @URI HTTP/1.1" 200 512 "-" "@UA" "203.0.113.7""#,
    r#"192.0.2.1 2026-03-03T@ENDZ "a.localhost" "GET @URI HTTP/2.0" TLSv1.3 200 512 "-" "@UA""#,
    r#"192.0.2.1 - - [03/Mar/2026:@END +0000] "GET @URI HTTP/1.1" 200 512 "a.localhost" "http://r.localhost/1" "@UA""#,
    r#"192.0.2.1 - - [03/Mar/2026:@END +0000] "GET @URI HTTP/1.1" 200 512 "-" "a.localhost" "@UA""#,
    r#"192.0.2.1 - - [03/Mar/2026:@END +0000] "GET @URI HTTP/1.1" "200" "512" "@UA" "-""#,
    r#"192.0.2.1 - - [03/Mar/2026:@END +0000] 200 "GET @URI HTTP/1.1" 512 "-" "@UA""#,
    r#"{"time_local": "03/Mar/2026:@END +0000", "request": "GET @URI HTTP/1.1", "uri": "/index.php", "body_bytes_sent": "512", "http_user_agent": "@UA"}"#,
    r#"{"@timestamp": "2026-03-03T@ENDZ", "uri": "/caf%C3%A9", "args": "sort=1", "bytes": 512.0, "duration": 7, "userAgent": "@UA"}"#,
    r#"{"@timestamp": "2026-03-03T@ENDZ", "url": {"original": "@URI"}, "http": {"response": {"body": {"bytes": 512}}}, "user_agent": {"original": "@UA"}}"#,
    "#Fields: date time cs-uri-stem cs-uri-query sc-bytes cs(User-Agent)\n2026-03-03 @END /caf%C3%A9 sort=1 512 @UA+",
];

/// Forms that give the start, or the end and the duration.
const TIMED: [&str; 15] = [
    r#"192.0.2.1 - - [03/Mar/2026:@END +0000] "GET @URI HTTP/1.1" 200 512 "-" "@UA" 87 @SECONDS [web] 0.000"#,
    r#"192.0.2.1 - - [03/Mar/2026:@END +0000] "GET @URI HTTP/1.1" 200 512 "-" "@UA" uct="0.000" rt=@SECONDS"#,
    r#"{"msec": "@EPOCH", "request_uri": "@URI", "body_bytes_sent": 512, "request_time": "@SECONDS", "http_user_agent": "@UA"}"#,
    r#"{"ts": @EPOCH, "request": {"proto": "HTTP/2.0", "uri": "@URI", "headers": {"User-Agent": ["@UA"]}}, "duration": @SECONDS, "size": 512}"#,
    "2026/03/03 @END.\t\x1b[34mINFO\x1b[0m\thttp.log.access\thandled request\t{\"request\": {\"proto\": \"HTTP/2.0\", \"uri\": \"@URI\", \"headers\": {\"User-Agent\": [\"@UA\"]}}, \"duration\": \"@MILLISms\", \"size\": 512}",
    r#"{"DownstreamContentSize": 512, "Duration": 5, "RequestPath": "@URI", "StartUTC": "2026-03-03T@START000001Z", "request_User-Agent": "@UA", "time": "2026-03-03T@ENDZ"}"#,
    r#"{"ClientRequestURI": "@URI", "ClientRequestUserAgent": "@UA", "EdgeResponseBytes": 512, "EdgeStartTimestamp": "2026-03-03T@STARTZ"}"#,
    "#Software: IIS\n#Fields: date time cs-uri-stem cs-uri-query cs(User-Agent) sc-bytes time-taken\n2026-03-03 @END /café sort=1 @UA+ 512 @MILLIS",
    "#Version: 1.0\n#Fields: date time x-edge-location sc-bytes cs-uri-stem cs(User-Agent) cs-uri-query time-taken\n2026-03-03\t@END\tFRA2\t512\t/caf%25C3%25A9\t@UA%\tsort=1\t@SECONDS",
    r#"h2 2026-03-03T@END.000Z app/lb/1 192.0.2.1:4000 192.0.2.9:80 0.000 @SECONDS 0.000 200 200 90 512 "GET https://a.localhost:443@URI HTTP/2.0" "@UA" - - arn "Root=1""#,
    r#"2026-03-03T@START000Z lb 192.0.2.1:4000 - -1 -1 -1 503 0 90 512 "GET http://a.localhost:80@URI HTTP/1.1" "@UA" - -"#,
    r#"owner bucket [03/Mar/2026:@START +0000] 192.0.2.1 - id WEBSITE.GET.OBJECT key "GET @URI HTTP/1.1" 200 - 512 900 5 4 "-" "@UA" -"#,
    r#"[2026-03-03T@STARTZ] "GET @URI HTTP/1.1" 200 - 0 512 5 4 "192.0.2.1" "@UA" "id" "a.localhost" "192.0.2.9:80""#,
    r#"haproxy[7]: 192.0.2.1:4000 [03/Mar/2026:@START] www web/1 0/0/1/2/3 200 512 - - ---- 1/1/1/1/0 0/0 {@UA} "GET @URI HTTP/1.1""#,
    r#"{"date": "2026-03-03", "time": "@END", "sc-bytes": "512", "cs-uri-stem": "/caf%C3%A9", "cs-uri-query": "sort=1", "cs(User-Agent)": "@UA", "time-taken": "@SECONDS"}"#,
];

#[test]
fn every_format_in_every_wrapper_gives_the_same_request() {
    let wrappers: [fn(&str) -> String; 6] = [
        |line| line.to_owned(),
        |line| format!("Mar 03 11:00:00 web nginx[812]: {line}"),
        |line| format!("web-1  | {line}"),
        |line| format!("2020-01-01T00:00:00.123456789Z stdout F {line}"),
        |line| json!({"log": format!("{line}\n"), "stream": "stdout", "time": "2020-01-01T00:00:00Z"}).to_string(),
        |line| json!({"MESSAGE": line, "_PID": "812"}).to_string(),
    ];
    let expected =
        json!([{"agent": "owlbot", "requests": 1, "bytes": 512, "disallowed": 1, "too_soon": 0, "peak_per_second": 1}]);
    for form in UNTIMED.iter().chain(&TIMED) {
        for wrap in wrappers {
            let log: String = line(form, 0.0, 0.25).lines().map(|line| wrap(line) + "\n").collect();
            let report = audit(&log).unwrap_or_else(|error| panic!("{log}{error}"));
            assert_eq!((json!(report.agents), report.unreadable_lines), (expected.clone(), 0), "{log}");
        }
    }
}

#[test]
fn a_slow_answer_makes_no_polite_request_too_soon() {
    let polite = [(0.0, 9.5), (10.0, 10.1), (20.0, 20.1), (40.0, 40.1), (30.0, 58.0), (50.0, 58.1), (60.0, 60.1)];
    for form in UNTIMED.iter().chain(&TIMED) {
        assert_eq!(too_soon(form, &polite), 0, "{form}");
    }
}

#[test]
fn a_logged_duration_shows_the_haste_that_the_ends_hide() {
    for form in TIMED {
        assert_eq!(too_soon(form, &[(0.0, 0.1), (5.0, 12.0), (20.0, 20.1)]), 1, "{form}");
    }
}

#[test]
fn without_a_duration_only_requests_that_no_slow_answer_explains_are_too_soon() {
    let every =
        |gap: u32, count: u32| (0..count).map(|step| f64::from(step * gap)).map(|at| (at, at)).collect::<Vec<_>>();
    assert_eq!(too_soon(COMBINED, &every(1, 2)), 0);
    assert_eq!(too_soon(COMBINED, &every(1, 10)), 8);
    assert_eq!(too_soon(COMBINED, &every(5, 100)), 49);
    assert_eq!(too_soon(COMBINED, &every(10, 100)), 0);
}

#[test]
fn a_log_without_user_agents_is_an_error_and_not_an_empty_report() {
    let traefik = r#"{"RequestPath": "@URI", "StartUTC": "2026-03-03T@STARTZ"}"#;
    assert!(audit(&line(traefik, 0.0, 0.0)).unwrap_err().to_string().contains("User-Agent"));
}

#[test]
fn what_a_client_writes_into_a_line_is_not_taken_for_a_record() {
    let forged = r#"{\"time\": 1772528400, \"uri\": \"/\", \"agent\": \"OtherBot\"} #Fields: agent"#;
    let log = line(&COMBINED.replace("\"-\"", &format!("\"{forged}\"")), 0.0, 0.0).repeat(2);
    let found = &audit(&log).unwrap().agents[0];
    assert_eq!((found.agent.as_str(), found.disallowed), ("owlbot", 2));
}

#[test]
fn caddys_entry_about_an_error_does_not_count_its_request_again() {
    let log = line(TIMED[3], 0.0, 0.1) + &line(&TIMED[3].replace("\"size\"", "\"status\""), 0.0, 0.1);
    assert_eq!(audit(&log).unwrap().agents[0].requests, 1);
}
