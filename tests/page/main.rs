//! Page directives and usage preferences: no sockets, no database.

mod dates;
mod directives;
mod html;
mod licenses;
mod preferences;
mod tdmrep;

use proptest::test_runner::{Config, RngSeed};
use robotsd::formats::page::{self, Directives, Header, Site};
use robotsd::formats::robots::{Agent, Robots};
use robotsd::formats::url::Target;
use robotsd::formats::usage::{self, Permission, Purpose, StatementSource, TdmRep};

/// A page of `https://example.com`, as AcmeBot, which falls back on Acme, sees it at the start of 2027.
#[derive(Clone, Copy)]
struct Visit<'a> {
    agent: &'a str,
    path: &'a str,
    robots: &'a str,
    tdmrep: &'a str,
    headers: &'a [(&'a str, &'a str)],
    html: &'a str,
}

const VISIT: Visit<'_> =
    Visit { agent: "AcmeBot", path: "/news/today", robots: "", tdmrep: "", headers: &[], html: "" };

impl Visit<'_> {
    fn with<T>(self, work: impl FnOnce(&Agent, &Target<'_>, &Robots, &TdmRep) -> T) -> T {
        let agent = Agent::parse(self.agent).unwrap().with_fallbacks(["Acme"]).unwrap();
        let url = format!("https://example.com{}", self.path);
        let (robots, tdmrep) = (Robots::parse(self.robots.as_bytes()), TdmRep::parse(self.tdmrep.as_bytes()));
        work(&agent, &Target::parse(&url).unwrap(), &robots, &tdmrep)
    }

    fn read(self) -> Directives {
        let headers: Vec<Header> =
            self.headers.iter().map(|&(name, value)| Header { name: name.into(), value: value.into() }).collect();
        self.with(|agent, target, robots, tdmrep| {
            let site = Site { robots: Some(robots), tdmrep: Some(tdmrep) };
            page::read(agent, target, &headers, self.html, site, "2027-01-01T00:00:00Z".parse().unwrap())
        })
    }

    fn refusal(self, purpose: Purpose) -> Option<StatementSource> {
        self.with(|agent, target, robots, tdmrep| {
            usage::refusal(purpose, Some(&robots.for_agent(agent)), Some(tdmrep), target)
        })
    }

    /// The stances on training, AI use and search, each as `y`, `n` or `?`.
    fn stances(self) -> String {
        let usage = self.read().usage;
        let letter = |purpose: Purpose| match usage.get(purpose) {
            Permission::Allow => 'y',
            Permission::Deny => 'n',
            Permission::Unknown => '?',
        };
        Purpose::ALL.map(letter).iter().collect()
    }
}

fn html(html: &str) -> Directives {
    Visit { html, ..VISIT }.read()
}

fn meta(content: &str) -> Directives {
    html(&format!(r#"<meta name="robots" content="{content}">"#))
}

fn header(name: &str, value: &str) -> Directives {
    Visit { headers: &[(name, value)], ..VISIT }.read()
}

fn ignored(directives: &Directives) -> Vec<&str> {
    directives.ignored.iter().map(|ignored| ignored.text.as_str()).collect()
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(9309), failure_persistence: None, ..Config::default() }
}
