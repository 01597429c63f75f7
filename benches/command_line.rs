//! Peak memory and rate of `robotsd check` for 100,000 and 1,000,000 URLs, with the service and with `--robots`.
//! It reads memory from /proc, so it needs Linux.

#[path = "../tests/support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use support::{Service, Site, program};

const COUNTS: [usize; 2] = [100_000, 1_000_000];
const HOSTS: usize = 1000;
/// Ten times the URLs may take this much more memory, for the allocator's sake.
const MAX_GROWTH: f64 = 1.5;
const SECTIONS: [&str; 4] = ["blog", "shop", "docs", "cart"];
const ROBOTS_TXT: &str = "User-agent: *\nCrawl-delay: 1\nDisallow: /cart\nDisallow: /*?sort=\nAllow: /docs\n";

struct Run {
    time: Duration,
    peak_kib: f64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let (site, service) = (Site::new(ROBOTS_TXT), Service::start(&[]).await);
    let origins: Vec<String> = (0..HOSTS).map(|host| site.forget().other_host(host, "")).collect();
    service.check_all(&origins).await;
    let file = service.database.folder.path().join("robots.txt");
    std::fs::write(&file, ROBOTS_TXT)?;

    for (name, option, value) in
        [("service", "--service", &service.url), ("--robots", "--robots", &file.display().to_string())]
    {
        let [few, many] = COUNTS.map(|count| {
            let run =
                measure(program().args(["check", "--agent", "OwlBot", "--json", option, value]), &origins, count)?;
            let (rate, peak) = (count as f64 / run.time.as_secs_f64(), run.peak_kib / 1024.0);
            println!("{name:<9} {count:>9} URLs  {:>7.2?}  {rate:>9.0} URLs/s  peak {peak:>5.1} MiB", run.time);
            anyhow::Ok(run)
        });
        let growth = many?.peak_kib / few?.peak_kib;
        println!("{name:<9} ten times the URLs take {growth:.2} times the memory");
        ensure!(growth <= MAX_GROWTH, "memory grows with the number of URLs");
    }
    Ok(())
}

/// Standard input stays open until every answer is in, so that the process is still there to be measured.
fn measure(command: &mut Command, origins: &[String], count: usize) -> Result<Run> {
    let start = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut input = BufWriter::with_capacity(64 << 10, child.stdin.take().context("no input")?);
    let output = BufReader::with_capacity(64 << 10, child.stdout.take().context("no output")?);
    let denied = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut random = fastrand::Rng::with_seed(9309);
            for (number, section) in (0..count).zip(SECTIONS.iter().cycle()) {
                writeln!(input, "{}/{section}/item-{number}", origins[random.usize(..origins.len())])?;
            }
            input.flush()
        });
        let mut answers = output.lines().take(count);
        let denied =
            answers.try_fold(0, |denied, line| line.map(|line| denied + usize::from(line.contains("\"deny\""))));
        writer.join().expect("the writer does not panic").and(denied)
    })?;
    let time = start.elapsed();
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    drop(input);
    ensure!(child.wait()?.code() == Some(1), "some URLs were deferred or failed");
    ensure!(denied == count / SECTIONS.len(), "{denied} of {count} URLs were denied");
    Ok(Run { time, peak_kib: peak.context("/proc gives no peak")?.parse()? })
}
