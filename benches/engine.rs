//! Parsing and matching beside the `robotstxt` and `texting_robots` crates. Every check starts from a whole URL.

#[path = "common/workload.rs"]
mod workload;

use std::hint::black_box;
use std::time::{Duration, Instant};

use robotsd::formats::robots::{Agent, Key, Robots, lines};
use robotsd::formats::url::Target;
use workload::{AGENT, Sample};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Site {
    text: String,
    urls: Vec<String>,
}

/// The nanoseconds per item of each contender's quickest pass. They take turns, since a machine's speed drifts.
fn time<const N: usize>(items: usize, contenders: [&dyn Fn() -> usize; N]) -> [f64; N] {
    let mut best = [Duration::MAX; N];
    for _ in 0..8 {
        for (pass, best) in contenders.iter().zip(&mut best) {
            let started = Instant::now();
            while started.elapsed() < Duration::from_millis(100) {
                let began = Instant::now();
                black_box(pass());
                *best = began.elapsed().min(*best);
            }
        }
    }
    best.map(|best| best.as_nanos() as f64 / items as f64)
}

fn ours(robots: &Robots, agent: &Agent, url: &str) -> bool {
    Target::parse(black_box(url)).is_ok_and(|target| robots.for_agent(agent).check(&target).allowed())
}

fn compare(title: &str, sites: &[&Site], agent: &Agent) {
    let google =
        |site: &Site, url| robotstxt::DefaultMatcher::default().one_agent_allowed_by_robots(&site.text, AGENT, url);
    let texting = |site: &Site| texting_robots::Robot::new(AGENT, site.text.as_bytes()).ok();
    let first = |check: &dyn Fn(&Site) -> bool| sites.iter().filter(|site| check(site)).count();
    let cold = time(
        sites.len(),
        [
            &|| first(&|site| ours(&Robots::parse(site.text.as_bytes()), agent, &site.urls[0])),
            &|| sites.iter().filter(|site| google(site, &site.urls[0])).count(),
            &|| first(&|site| texting(site).is_some_and(|robot| robot.allowed(&site.urls[0]))),
        ],
    );

    let parsed: Vec<_> = sites.iter().map(|site| (Robots::parse(site.text.as_bytes()), texting(site))).collect();
    let urls = || sites.iter().enumerate().flat_map(|(at, site)| site.urls.iter().map(move |url| (at, url.as_str())));
    let warm = time(
        urls().count(),
        [
            &|| urls().filter(|&(at, url)| ours(&parsed[at].0, agent, url)).count(),
            &|| urls().filter(|&(at, url)| google(sites[at], url)).count(),
            &|| urls().filter(|&(at, url)| parsed[at].1.as_ref().is_some_and(|robot| robot.allowed(url))).count(),
        ],
    );
    for (path, [own, google, texting]) in [("parse and first check", cold), ("warm check", warm)] {
        println!(
            "{:<46} {own:>9.0} ns   robotstxt {:>6.1}x   texting_robots {:>5.1}x",
            format!("{title} ({}): {path}", sites.len()),
            google / own,
            texting / own
        );
    }
}

/// Each large file beside itself with only every hundredth rule, on the same URLs.
fn scaling(sites: &[Site], agent: &Agent) {
    let mut ratios = Vec::new();
    for site in sites {
        let whole = Robots::parse(site.text.as_bytes());
        if whole.for_agent(agent).rules().count() < 800 {
            continue;
        }
        let (source, mut rules) = (lines::Source::new(site.text.as_bytes(), false), 0..);
        let kept = source.lines().filter(|line| {
            !line.field().is_some_and(|field| matches!(field.key, Key::Allow | Key::Disallow))
                || rules.next().unwrap() % 100 == 0
        });
        let thinned = Robots::parse(&kept.map(|line| line.raw).collect::<Vec<_>>().join(&b'\n'));
        let allowed = |robots| site.urls.iter().filter(|url| ours(robots, agent, url)).count();
        let [large, small] = time(1, [&|| allowed(&whole), &|| allowed(&thinned)]);
        ratios.push(large / small);
    }
    ratios.sort_by(f64::total_cmp);
    match ratios.last() {
        Some(worst) => println!(
            "100 times the rules ({} files): {:.1}x the cost per check, {worst:.1}x at worst",
            ratios.len(),
            ratios[ratios.len() / 2]
        ),
        None => println!("100 times the rules: no file has 800 rules for {AGENT}"),
    }
}

fn main() {
    let site = |(number, Sample { robots, paths })| Site {
        text: String::from_utf8_lossy(&robots).into(),
        urls: paths.iter().map(|path| format!("https://www.site{number}.example{path}")).collect(),
    };
    let sites: Vec<Site> = workload::load().into_iter().enumerate().map(site).collect();
    let agent = Agent::parse(AGENT).unwrap();
    for (title, sizes) in [("all", 0..usize::MAX), ("under 1 KiB", 0..1 << 10), ("over 16 KiB", 16 << 10..usize::MAX)] {
        let chosen: Vec<_> = sites.iter().filter(|site| sizes.contains(&site.text.len())).collect();
        if !chosen.is_empty() {
            compare(title, &chosen, &agent);
        }
    }
    scaling(&sites, &agent);
}
