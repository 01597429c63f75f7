//! Times the log audit and goaccess on the same generated log, in each format that both read.

use std::fs::File;
use std::io::{BufWriter, ErrorKind, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use robotsd::formats::robots::Robots;
use robotsd::owner::directory;
use robotsd::owner::logs::LogAudit;

/// A debug build only shows that the benchmark works.
const LINES: u64 = if cfg!(debug_assertions) { 2000 } else { 200_000 };
const SECTIONS: [&str; 8] = ["blog", "shop", "docs", "images", "search", "cart", "account", "tags"];
const ROBOTS_TXT: &str = "User-agent: *\nCrawl-delay: 2\nAllow: /account/help\nDisallow: /account\nDisallow: /cart\n\
    Disallow: /search\nDisallow: /*?sort=\nDisallow: /*.pdf$\n\nUser-agent: GPTBot\nDisallow: /\n";

struct LogFormat {
    name: &'static str,
    header: &'static str,
    /// `strftime` fills in the time, and then `@IP`, `@URI`, `@PATH`, `@QUERY`, `@BYTES` and `@AGENT` are replaced.
    line: &'static str,
    /// What stands for a blank in the User-Agent.
    blank: &'static str,
    /// goaccess's name for the format, or its pattern.
    goaccess: &'static str,
}

const PLAIN: LogFormat = LogFormat { name: "", header: "", line: "", blank: " ", goaccess: "" };

const FORMATS: [LogFormat; 9] = [
    LogFormat {
        name: "combined",
        line: r#"@IP - - [%d/%b/%Y:%T +0000] "GET @URI HTTP/1.1" 200 @BYTES "-" "@AGENT""#,
        goaccess: "COMBINED",
        ..PLAIN
    },
    LogFormat {
        name: "IIS",
        header: "#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs(User-Agent) \
            cs(Referer) sc-status sc-substatus sc-win32-status time-taken\n",
        line: "%F %T 192.0.2.9 GET @PATH @QUERY 443 - @IP @AGENT - 200 0 0 15",
        blank: "+",
        goaccess: "W3C",
    },
    LogFormat {
        name: "CloudFront",
        header: "#Fields: date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) \
            cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol \
            cs-bytes time-taken x-forwarded-for ssl-protocol ssl-cipher x-edge-response-result-type \
            cs-protocol-version fle-status\n",
        line: "%F\t%T\tFRA2\t@BYTES\t@IP\tGET\tcdn.example.com\t@PATH\t200\t-\t@AGENT\t@QUERY\t-\tHit\tid\texample.com\t\
            https\t90\t0.015\t-\tTLSv1.3\tTLS_AES_128_GCM_SHA256\tHit\tHTTP/2.0\t-",
        blank: "%20",
        goaccess: "CLOUDFRONT",
    },
    LogFormat {
        name: "AWS ALB",
        line: r#"https %FT%T.250000Z app/lb/1 @IP:4000 192.0.2.9:80 0.001 0.015 0.000 200 200 90 @BYTES "GET https://example.com:443@URI HTTP/1.1" "@AGENT" ECDHE-RSA-AES128-GCM-SHA256 TLSv1.2 arn "Root=1" "example.com" "-" 0"#,
        goaccess: "AWSALB",
        ..PLAIN
    },
    LogFormat {
        name: "S3",
        line: r#"owner bucket [%d/%b/%Y:%T +0000] @IP - id WEBSITE.GET.OBJECT key "GET @URI HTTP/1.1" 200 - @BYTES 900 5 4 "-" "@AGENT" -"#,
        goaccess: "AWSS3",
        ..PLAIN
    },
    LogFormat {
        name: "Caddy",
        line: r#"{"level":"info","ts":%s.25,"logger":"http.log.access","msg":"handled request","request":{"remote_ip":"@IP","client_ip":"@IP","proto":"HTTP/2.0","method":"GET","host":"example.com","uri":"@URI","headers":{"User-Agent":["@AGENT"],"Accept":["*/*"]}},"duration":0.015,"size":@BYTES,"status":200,"resp_headers":{"Content-Type":["text/html"]}}"#,
        goaccess: "CADDY",
        ..PLAIN
    },
    LogFormat {
        name: "nginx JSON",
        line: r#"{"time":"%FT%TZ","remote_addr":"@IP","request_uri":"@URI","status":200,"body_bytes_sent":@BYTES,"http_user_agent":"@AGENT"}"#,
        goaccess: r#"{"time":"%dT%tZ","remote_addr":"%h","request_uri":"%U","status":"%s","body_bytes_sent":"%b","http_user_agent":"%u"}"#,
        ..PLAIN
    },
    LogFormat {
        name: "Traefik",
        line: r#"{"ClientHost":"@IP","DownstreamContentSize":@BYTES,"DownstreamStatus":200,"Duration":15000000,"RequestHost":"example.com","RequestMethod":"GET","RequestPath":"@URI","StartUTC":"%FT%T.250000001Z","request_User-Agent":"@AGENT","time":"%FT%TZ"}"#,
        goaccess: r#"{"ClientHost":"%h","DownstreamContentSize":"%b","DownstreamStatus":"%s","RequestMethod":"%m","RequestPath":"%U","request_User-Agent":"%u","time":"%dT%tZ"}"#,
        ..PLAIN
    },
    LogFormat {
        name: "Cloudflare",
        line: r#"{"ClientIP":"@IP","ClientRequestMethod":"GET","ClientRequestURI":"@URI","ClientRequestUserAgent":"@AGENT","EdgeResponseBytes":@BYTES,"EdgeResponseStatus":200,"EdgeStartTimestamp":"%FT%TZ"}"#,
        goaccess: r#"{"ClientIP":"%h","ClientRequestMethod":"%m","ClientRequestURI":"%U","ClientRequestUserAgent":"%u","EdgeResponseBytes":"%b","EdgeResponseStatus":"%s","EdgeStartTimestamp":"%dT%tZ"}"#,
        ..PLAIN
    },
];

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let log = folder.path().join("access.log");
    for format in &FORMATS {
        write_log(&log, format)?;
        let ours = time_audit(&log)?;
        print!("{:<10} {LINES} lines  robotsd {ours:>8.2?}  ", format.name);
        match time_goaccess(&log, format, &folder.path().join("report.json"))? {
            Some(theirs) => println!("goaccess {theirs:>8.2?}  {:.1} times as fast", theirs.div_duration_f64(ours)),
            None => println!("goaccess is not installed, so there is no ratio"),
        }
    }
    Ok(())
}

/// Two thirds of the requests are from 200 crawlers, and lines are up to two seconds out of order.
fn write_log(path: &Path, format: &LogFormat) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(9309);
    let crawlers = random.choose_multiple(directory::search(None, None), 200);
    let mut log = BufWriter::new(File::create(path)?);
    write!(log, "{}", format.header)?;
    for number in 0..LINES {
        let time = jiff::Timestamp::from_second(1_772_528_400 + number as i64 / 12 - random.i64(0..3))?;
        let user_agent = match random.usize(..300) {
            pick @ ..200 => format!("Mozilla/5.0 (compatible; {}/2.1; +https://example.com/bot)", crawlers[pick].token),
            pick => format!("Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/{pick}.0.0.0 Safari/537.36"),
        };
        let section = SECTIONS[random.usize(..SECTIONS.len())];
        let uri =
            format!("/{section}/item-{}{}", random.u32(..2000), ["", "", ".pdf", "?sort=price"][random.usize(..4)]);
        let (path, query) = uri.split_once('?').unwrap_or((&uri, "-"));
        let line = (time.strftime(format.line).to_string())
            .replace("@IP", &format!("198.51.100.{}", random.u8(..)))
            .replace("@URI", &uri)
            .replace("@PATH", path)
            .replace("@QUERY", query)
            .replace("@BYTES", &random.u32(200..90_000).to_string())
            .replace("@AGENT", &user_agent.replace(' ', format.blank));
        writeln!(log, "{line}")?;
    }
    Ok(log.flush()?)
}

fn time_audit(log: &Path) -> Result<Duration> {
    let start = Instant::now();
    let robots = Robots::parse(ROBOTS_TXT.as_bytes());
    let mut audit = LogAudit::new(&robots);
    audit.add("access.log", File::open(log)?);
    let report = audit.run()?;
    std::hint::black_box(serde_json::to_string(&report)?);
    let elapsed = start.elapsed();
    let counted = report.unnamed_requests + report.agents.iter().map(|agent| agent.requests).sum::<u64>();
    ensure!(counted == LINES, "the audit counted {counted} lines");
    ensure!(report.agents.iter().any(|agent| agent.disallowed > 0), "the audit found no disallowed request");
    Ok(elapsed)
}

fn time_goaccess(log: &Path, format: &LogFormat, report: &Path) -> Result<Option<Duration>> {
    let start = Instant::now();
    let mut goaccess = Command::new("goaccess");
    goaccess.arg(log).args(["--no-global-config", "--no-progress", "--log-format", format.goaccess, "-o"]).arg(report);
    if format.goaccess.starts_with('{') {
        goaccess.args(["--date-format=%Y-%m-%d", "--time-format=%T"]);
    }
    let output = match goaccess.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        output => output?,
    };
    let elapsed = start.elapsed();
    ensure!(output.status.success(), "goaccess failed: {}", String::from_utf8_lossy(&output.stderr));
    let report: serde_json::Value = serde_json::from_slice(&std::fs::read(report)?)?;
    let counted = &report["general"]["valid_requests"];
    ensure!(*counted == LINES, "goaccess counted {counted} lines");
    Ok(Some(elapsed))
}
