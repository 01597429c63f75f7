//! Files and URLs to measure with.
//!
//! ROBOTSD_BENCH_DIR names a folder of `NAME.txt` files, each beside a `NAME.urls` with one URL or path a line.
//! Without it the workload is generated.
#![allow(dead_code, reason = "each benchmark uses some of it")]

use std::path::Path;

use fastrand::Rng;

pub const AGENT: &str = "examplebot";

pub struct Sample {
    pub robots: Vec<u8>,
    pub paths: Vec<String>,
}

pub fn load() -> Vec<Sample> {
    let samples = match std::env::var_os("ROBOTSD_BENCH_DIR") {
        Some(folder) => read(Path::new(&folder)),
        None => generate(),
    };
    assert!(!samples.is_empty(), "ROBOTSD_BENCH_DIR holds no NAME.txt with a NAME.urls beside it");
    let (bytes, urls): (Vec<usize>, Vec<usize>) = samples.iter().map(|one| (one.robots.len(), one.paths.len())).unzip();
    println!(
        "{} files of {} bytes on average, {} URLs",
        samples.len(),
        bytes.iter().sum::<usize>() / samples.len(),
        urls.iter().sum::<usize>()
    );
    samples
}

fn read(folder: &Path) -> Vec<Sample> {
    let mut files: Vec<_> =
        folder.read_dir().expect("ROBOTSD_BENCH_DIR is a folder").map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let samples =
        files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "txt")).filter_map(|file| {
            let urls = std::fs::read(file.with_extension("urls")).ok()?;
            let path = |line: &str| match line.split_once("://").filter(|_| !line.starts_with('/')) {
                Some((_, rest)) => format!("/{}", rest.split_once('/').unwrap_or_default().1),
                None => line.to_owned(),
            };
            let paths: Vec<_> = encoding_rs::UTF_8
                .decode(&urls)
                .0
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .map(path)
                .collect();
            (!paths.is_empty()).then(|| Sample { robots: std::fs::read(file).unwrap(), paths })
        });
    samples.collect()
}

/// Most files are small and a few are large, as on the web.
fn generate() -> Vec<Sample> {
    let mut random = Rng::with_seed(9309);
    let sample = |number: usize| {
        let rules = if number.is_multiple_of(60) { 1500 } else { 2 + (random.f64().powi(4) * 150.0) as usize };
        let prefixes: Vec<_> = (0..rules).map(|_| path(&mut random, 3)).collect();
        let mut robots = String::from("# Robots welcome, within reason.\n");
        for _ in 0..random.usize(..6) {
            robots += &format!("User-agent: {}Bot\nDisallow: /\n\n", word(&mut random));
        }
        robots += "User-agent: *\n";
        for prefix in &prefixes {
            robots += &match random.u8(..20) {
                0 => format!("Allow: {prefix}/{}\n", word(&mut random)),
                1 => format!("Disallow: /*?*{}=\n", word(&mut random)),
                2 => format!("Disallow: {prefix}/*.{}$\n", word(&mut random)),
                _ => format!("Disallow: {prefix}\n"),
            };
        }
        robots += &format!("\nSitemap: https://www.site{number}.example/sitemap.xml\n");
        let link = |_| match random.u8(..10) {
            0 => format!("{}{}", random.choice(&prefixes).unwrap(), path(&mut random, 2)),
            1 | 2 => format!("{}?{}={}", path(&mut random, 4), word(&mut random), random.u32(..)),
            _ => path(&mut random, 8),
        };
        Sample { robots: robots.into(), paths: (0..90).map(link).collect() }
    };
    (0..600).map(sample).collect()
}

fn word(random: &mut Rng) -> String {
    (0..random.usize(3..11)).map(|_| random.lowercase()).collect()
}

fn path(random: &mut Rng, depth: usize) -> String {
    (0..random.usize(1..=depth)).map(|_| format!("/{}", word(random))).collect()
}
