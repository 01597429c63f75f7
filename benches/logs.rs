//! Times the log audit and goaccess on the same generated log of 1,000,000 lines.

use std::fs::File;
use std::io::{BufReader, BufWriter, ErrorKind, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use robotsd::formats::robots::Robots;
use robotsd::owner::directory;
use robotsd::owner::logs::LogAudit;

const LINES: u64 = 1_000_000;
const SECTIONS: [&str; 8] = ["blog", "shop", "docs", "images", "search", "cart", "account", "tags"];
const ROBOTS_TXT: &str = "User-agent: *\nCrawl-delay: 2\nAllow: /account/help\nDisallow: /account\nDisallow: /cart\n\
    Disallow: /search\nDisallow: /*?sort=\nDisallow: /*.pdf$\n\nUser-agent: GPTBot\nDisallow: /\n";

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let log = folder.path().join("access.log");
    write_log(&log)?;

    let ours = time_audit(&log)?;
    println!("robotsd   {ours:>8.2?} for {LINES} lines");
    match time_goaccess(&log, &folder.path().join("report.json"))? {
        Some(theirs) => {
            println!("goaccess  {theirs:>8.2?}");
            println!("robotsd is {:.1} times as fast", theirs.div_duration_f64(ours));
        }
        None => println!("goaccess is not installed, so there is no ratio"),
    }
    Ok(())
}

/// Two thirds of the requests are from 200 crawlers, and lines are up to two seconds out of order.
fn write_log(path: &Path) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(9309);
    let crawlers = random.choose_multiple(directory::search(None, None), 200);
    let mut log = BufWriter::new(File::create(path)?);
    for line in 0..LINES {
        let time = jiff::Timestamp::from_second(1_772_528_400 + line as i64 / 12 - random.i64(0..3))?;
        let user_agent = match random.usize(..300) {
            pick @ ..200 => format!("Mozilla/5.0 (compatible; {}/2.1; +https://example.com/bot)", crawlers[pick].token),
            pick => format!("Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/{pick}.0.0.0 Safari/537.36"),
        };
        writeln!(
            log,
            "198.51.100.{} - - [{}] \"GET /{}/item-{}{} HTTP/1.1\" 200 {} \"-\" \"{user_agent}\"",
            random.u8(..),
            time.strftime("%d/%b/%Y:%H:%M:%S +0000"),
            SECTIONS[random.usize(..SECTIONS.len())],
            random.u32(..2000),
            ["", "", ".pdf", "?sort=price"][random.usize(..4)],
            random.u32(200..90_000),
        )?;
    }
    Ok(log.flush()?)
}

fn time_audit(log: &Path) -> Result<Duration> {
    let start = Instant::now();
    let robots = Robots::parse(ROBOTS_TXT.as_bytes());
    let mut audit = LogAudit::new(&robots);
    audit.add("access.log", BufReader::new(File::open(log)?));
    let report = audit.run()?;
    std::hint::black_box(serde_json::to_string(&report)?);
    let elapsed = start.elapsed();
    let counted = report.unnamed_requests + report.agents.iter().map(|agent| agent.requests).sum::<u64>();
    ensure!(counted == LINES, "the audit counted {counted} lines");
    Ok(elapsed)
}

fn time_goaccess(log: &Path, report: &Path) -> Result<Option<Duration>> {
    let start = Instant::now();
    let options = ["--log-format=COMBINED", "--no-global-config", "--no-progress", "-o"];
    let output = match Command::new("goaccess").arg(log).args(options).arg(report).output() {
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
