//! Peak memory and rate of `robotsd check` for 100,000 and 1,000,000 URLs, with the service and with `--robots`.
//! Then the same for a sitemap of 50 MB, against ultimate-sitemap-parser in the Python that `PYTHON` names.
//! It reads memory from /proc, so it needs Linux.

#[path = "../tests/support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use support::{Service, Site, program};

/// A debug build only shows that the benchmark works.
const SCALE: usize = if cfg!(debug_assertions) { 1 } else { 10 };
const COUNTS: [usize; 2] = [10_000 * SCALE, 100_000 * SCALE];
const SITEMAP_BYTES: [usize; 2] = [500_000 * SCALE, 5_000_000 * SCALE];
const HOSTS: usize = 1000;
/// Ten times the URLs may take this much more memory, for the allocator's sake.
const MAX_GROWTH: f64 = 1.5;
const SECTIONS: [&str; 4] = ["blog", "shop", "docs", "cart"];
const ROBOTS_TXT: &str = "User-agent: *\nCrawl-delay: 1\nDisallow: /cart\nDisallow: /*?sort=\nAllow: /docs\n";

/// Prints the number of pages, the seconds that reading and parsing took, and the peak memory in KiB.
const PYTHON_PARSER: &str = "
import resource, sys, time
from usp.tree import sitemap_from_str
start = time.perf_counter()
pages = sum(1 for _ in sitemap_from_str(open(sys.argv[1]).read()).all_pages())
print(pages, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
";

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
    compare_on_sitemaps(&file)
}

fn compare_on_sitemaps(robots_txt: &Path) -> Result<()> {
    let sitemap = robots_txt.with_file_name("sitemap.xml");
    let mut runs = Vec::new();
    let mut count = 0;
    for bytes in SITEMAP_BYTES {
        count = write_sitemap(&sitemap, bytes)?;
        let run = measure_file(
            program().args(["check", "--agent", "OwlBot", "--robots"]).arg(robots_txt).arg(&sitemap),
            count,
        )?;
        println!(
            "sitemap   {bytes:>9} bytes, {count} URLs  {:>7.2?}  peak {:>5.1} MiB",
            run.time,
            run.peak_kib / 1024.0
        );
        runs.push(run);
    }
    let growth = runs[1].peak_kib / runs[0].peak_kib;
    println!("sitemap   ten times the bytes take {growth:.2} times the memory");
    ensure!(growth <= MAX_GROWTH, "memory grows with the size of the sitemap");
    match measure_python(&sitemap, count)? {
        Some(theirs) => println!(
            "ultimate-sitemap-parser  {:.2?}  peak {:.1} MiB; robotsd is {:.1} times as fast, and judges the URLs too",
            theirs.time,
            theirs.peak_kib / 1024.0,
            theirs.time.div_duration_f64(runs[1].time)
        ),
        None => println!("ultimate-sitemap-parser is not installed, so there is no ratio"),
    }
    Ok(())
}

/// Writes about so many bytes of entries with an image each, and gives their count.
fn write_sitemap(path: &Path, bytes: usize) -> Result<usize> {
    let mut text = String::from(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<urlset xmlns=\"http://www.sitemaps.org/schemas/sitemap/0.9\" \
         xmlns:image=\"http://www.google.com/schemas/sitemap-image/1.1\">\n",
    );
    let mut count = 0;
    while text.len() < bytes {
        let section = SECTIONS[count % SECTIONS.len()];
        text += &format!(
            "<url>\n  <loc>https://example.com/{section}/item-{count}?a=1&amp;b=2</loc>\n  <lastmod>2026-03-03</lastmod>\n  \
             <image:image><image:loc>https://example.com/images/{count}.jpg</image:loc></image:image>\n</url>\n"
        );
        count += 1;
    }
    std::fs::write(path, text + "</urlset>\n")?;
    Ok(count)
}

/// The peak is read while the last answers are still unread, since the process cannot end before they fit the pipe.
fn measure_file(command: &mut Command, count: usize) -> Result<Run> {
    let start = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let mut answers = BufReader::new(child.stdout.take().context("no output")?).lines();
    let most = answers.by_ref().take(count - 2000).count();
    let peak_kib = peak_kib(&child)?;
    ensure!(most + answers.count() == count, "not every URL was answered");
    ensure!(child.wait()?.code() == Some(1), "the sitemap had errors");
    Ok(Run { time: start.elapsed(), peak_kib })
}

fn measure_python(sitemap: &Path, count: usize) -> Result<Option<Run>> {
    let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
    if !Command::new(&python).args(["-c", "import usp"]).output().is_ok_and(|output| output.status.success()) {
        return Ok(None);
    }
    let output = Command::new(&python).args(["-c", PYTHON_PARSER]).arg(sitemap).stderr(Stdio::inherit()).output()?;
    let figures: Vec<f64> =
        String::from_utf8(output.stdout)?.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let [pages, seconds, peak_kib] = figures[..] else { anyhow::bail!("ultimate-sitemap-parser failed") };
    ensure!(pages == count as f64, "ultimate-sitemap-parser found {pages} of {count} pages");
    Ok(Some(Run { time: Duration::from_secs_f64(seconds), peak_kib }))
}

fn peak_kib(child: &Child) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    Ok(peak.context("/proc gives no peak")?.parse()?)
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
    let peak_kib = peak_kib(&child)?;
    drop(input);
    ensure!(child.wait()?.code() == Some(1), "some URLs were deferred or failed");
    ensure!(denied == count / SECTIONS.len(), "{denied} of {count} URLs were denied");
    Ok(Run { time, peak_kib })
}
