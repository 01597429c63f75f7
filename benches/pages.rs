//! Reading a page against building its DOM with `scraper`, on ordinary and hostile shapes.
//!
//! `cargo bench --bench pages` prints ratios from one run, and fails if a target is missed.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use robotsd::base::time::Moment;
use robotsd::formats::page::{self, Header, Site};
use robotsd::formats::robots::{Agent, Robots};
use robotsd::formats::url::Target;
use robotsd::formats::usage::{self, Purpose};

const SMALL: usize = 100_000;
const LARGE: usize = 10_000_000;
/// How much more a byte may cost in the large input than in the small one.
const MAX_GROWTH: f64 = 2.0;
/// How many times faster than `scraper` an ordinary page must be read.
const MIN_LEAD: f64 = 2.0;

/// Text of any length: a start, a part repeated with its number in place of `#`, and an end.
struct Shape(&'static str, [&'static str; 3]);

const ARTICLE: Shape = Shape(
    "article",
    [
        "<!doctype html><html><head><title>News</title><meta charset=utf-8></head><body>",
        r#"<section class="story" id="s#"><h2><a href="/news/#?ref=home&amp;page=2">Headline number #</a></h2>
<p>The council met on Tuesday to discuss the <em>harbour</em>, and agreed to meet again once the survey is done.</p>
<img src="/img/#.jpg" alt="The harbour" loading="lazy"><svg viewBox="0 0 8 8"><path d="M0 0h8v8H0z"/></svg>
<!-- advert --><script>window.slots.push({id: #, html: "<div></div>"});</script></section>"#,
        r#"<meta name="robots" content="noindex"></body></html>"#,
    ],
);

const HOSTILE_PAGES: [Shape; 11] = [
    Shape("bare meta tags", ["", "<meta a=b>", ""]),
    Shape("robots meta tags", ["", "<meta name=robots content='noindex,max-snippet:#,x#'>", ""]),
    Shape("one huge attribute", ["<p title='", "word ", "'>"]),
    Shape("one huge directive list", ["<meta name=robots content='", "noindex x# ", "'>"]),
    Shape("unreadable dates", ["<meta name=robots content='", "unavailable_after: 1 Mar # 9: ", "'>"]),
    Shape("one endless date", ["<meta name=robots content='unavailable_after: 2028-03-03 ", "soon ", "'>"]),
    Shape("many attributes", ["<meta ", "a#=b ", ">"]),
    Shape("licence links", ["", "<link rel=license type=application/rsl+xml href=/#>", ""]),
    Shape("deep SVG, stray end tags", ["<svg>", "<g></x>", ""]),
    Shape("character references", ["", "&notin;&Counter&", ""]),
    Shape("unclosed comment", ["<!--", "- -- <!- ", ""]),
];

const HOSTILE_HEADERS: [Shape; 4] = [
    Shape("X-Robots-Tag", ["", "bot#: noindex, examplebot: max-snippet:#, ", ""]),
    Shape("Robots-Tag", ["", "*;noindex;x#\n", ""]),
    Shape("Content-Usage", ["", "k#=n, ", "train-ai=n"]),
    Shape("Link", ["", "</#>; rel=license; type=\"application/rsl+xml\", ", ""]),
];

impl Shape {
    fn text(&self, bytes: usize) -> String {
        let [start, part, end] = self.1;
        let mut text = start.to_owned();
        for number in 0.. {
            if text.len() >= bytes {
                break;
            }
            text += &part.replace('#', &number.to_string());
        }
        text + end
    }
}

/// The seconds that the fastest of several runs takes.
fn fastest<T>(mut work: impl FnMut() -> T) -> f64 {
    let (begun, mut best) = (Instant::now(), Duration::MAX);
    while begun.elapsed() < Duration::from_millis(400) {
        let start = Instant::now();
        black_box(work());
        best = best.min(start.elapsed());
    }
    best.as_secs_f64()
}

fn read_time(headers: &[Header], html: &str) -> f64 {
    let (agent, target) = (Agent::parse("ExampleBot").unwrap(), Target::parse("https://example.com/").unwrap());
    fastest(|| page::read(&agent, &target, black_box(headers), black_box(html), Site::default(), Moment(0)))
}

fn lead_over_dom(html: &str) -> f64 {
    fastest(|| scraper::Html::parse_document(black_box(html))) / read_time(&[], html)
}

/// Prints a shape's line, and tells whether its time is linear.
fn is_linear(shape: &Shape, time: impl Fn(String) -> f64, lead: Option<f64>) -> bool {
    let [small, large] = [SMALL, LARGE].map(|bytes| time(shape.text(bytes)) / bytes as f64);
    let lead = lead.map_or(String::new(), |lead| format!("{lead:.1}x"));
    println!("{:<26}{:>12.0}{:>22.2}{lead:>22}", shape.0, 1e-6 / large, large / small);
    large / small <= MAX_GROWTH
}

fn purposes() {
    let target = Target::parse("https://example.com/news/2028/harbour").unwrap();
    for (name, line) in [
        ("no statement", ""),
        ("Content-Signal", "Content-Signal: search=yes, ai-train=no"),
        ("Content-Usage with a path", "Content-Usage: /news/ train-ai=n, search=y"),
    ] {
        let robots = Robots::parse(format!("User-agent: *\n{line}\nDisallow: /cart\nDisallow: /*.pdf$").as_bytes());
        let rules = robots.for_name("*");
        let each = |work: &dyn Fn() -> bool| fastest(|| (0..1000).filter(|_| work()).count()) * 1e6;
        let check = each(&|| black_box(&rules).check(black_box(&target)).allowed());
        let refusal = each(&|| usage::refusal(Purpose::TrainAi, Some(black_box(&rules)), None, &target).is_some());
        println!("a purpose, {name}: {refusal:.0} ns, {:.1}x matching two rules", refusal / check);
    }
}

fn main() -> ExitCode {
    println!("{:<26}{:>12}{:>22}{:>22}", "", "MB/s", "per byte, 10MB/100KB", "over scraper, 100KB");
    let mut met = true;
    for shape in [&ARTICLE].into_iter().chain(&HOSTILE_PAGES) {
        // On some of these `scraper` takes quadratic time, so it gets only the small input.
        met &= is_linear(shape, |html| read_time(&[], &html), Some(lead_over_dom(&shape.text(SMALL))));
    }
    for shape in &HOSTILE_HEADERS {
        met &= is_linear(shape, |value| read_time(&[Header { name: shape.0.to_owned(), value }], ""), None);
    }
    for bytes in [SMALL, 1_000_000, LARGE] {
        let lead = lead_over_dom(&ARTICLE.text(bytes));
        println!("an article of {} KB: {lead:.1}x as fast as scraper", bytes / 1000);
        met &= lead >= MIN_LEAD;
    }
    purposes();
    if met {
        return ExitCode::SUCCESS;
    }
    eprintln!("missed: growth must be at most {MAX_GROWTH}, and an article's lead at least {MIN_LEAD}");
    ExitCode::FAILURE
}
