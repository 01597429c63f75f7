//! Lines to append to a file, for the crawlers that an audit found at fault.

use super::{AgentTraffic, LogReport};
use crate::formats::robots::lines::Source;
use crate::formats::robots::{Agent, AgentRules, Directive, Key, NextAgentLine, Robots, timing};
use crate::owner::directory::{self, Category};
use crate::owner::generate::{RobotsWriter, SpecError, SpecField, values};
use crate::owner::lint::lint;

/// A crawler without a delay is given one if it made this many requests in a second.
const TOO_MANY_PER_SECOND: u64 = 5;
const SUGGESTED_SECONDS: &str = "1";
/// The busiest offenders are the ones worth a group.
const MAX_SUGGESTIONS: usize = 50;

const SOURCE_FIELD: SpecField = SpecField::Top("suggestions");

enum Remedy {
    Block,
    /// A group of its own with the rules and any delay that it has now. Some crawlers read no other group.
    Slow {
        add_delay: bool,
    },
    /// No line would help, for this reason.
    Note(&'static str),
}

impl LogReport {
    /// Lines to append to `robots_txt`, the file that was audited. They are empty if no crawler was at fault.
    ///
    /// # Errors
    /// If the lines would pass 500 KiB.
    pub fn suggest(&self, robots_txt: &[u8]) -> Result<String, SpecError> {
        let robots = Robots::parse(robots_txt);
        let mut writer = RobotsWriter::default();
        let mut group_is_open = ends_in_open_group(robots_txt);
        let mut written = 0;
        for traffic in &self.agents {
            if written == MAX_SUGGESTIONS {
                break;
            }
            let known = directory::find(&traffic.agent);
            let token = known.map_or(&traffic.agent, |crawler| &crawler.token);
            let fallback = known.and_then(|crawler| crawler.fallback.as_ref());
            let Ok(agent) = Agent::parse(token).and_then(|agent| agent.with_fallbacks(fallback)) else { continue };
            let rules = robots.for_agent(&agent);
            let is_named = rules.name() == agent.name();
            let Some(remedy) = remedy(traffic, token, is_named, &rules) else { continue };

            // The file may lack a final newline.
            if written == 0 {
                writer.line("", SOURCE_FIELD)?;
            }
            if group_is_open && !matches!(remedy, Remedy::Note(_)) {
                group_is_open = false;
                writer.line("# Ends the group above, which would otherwise merge with the next.", SOURCE_FIELD)?;
                writer.end_group()?;
            }
            write(&mut writer, traffic, token, &remedy, (!is_named).then_some(rules))?;
            written += 1;
        }
        Ok(writer.into_text())
    }
}

fn remedy(traffic: &AgentTraffic, token: &str, is_named: bool, rules: &AgentRules<'_, '_>) -> Option<Remedy> {
    let has_delay = rules.records().any(|record| sets_delay(record.key, record.value));
    let is_too_fast = !has_delay && traffic.peak_per_second >= TOO_MANY_PER_SECOND;
    let broke_rules = traffic.disallowed > 0;
    let brings_visitors = directory::find(token)
        .is_some_and(|crawler| matches!(crawler.category, Category::SearchEngine | Category::Advertising));
    let remedy = if !is_safe_to_name(token, is_named) {
        Remedy::Note("A line with its name could reach other crawlers; limit it at the server.")
    } else if broke_rules && !is_named && !brings_visitors {
        Remedy::Block
    } else if is_too_fast || (traffic.too_soon > 0 && !is_named) {
        Remedy::Slow { add_delay: is_too_fast }
    } else if brings_visitors {
        Remedy::Note("Blocking it may cost visitors; check first that it is genuine.")
    } else {
        Remedy::Note("It ignores its own group; limit it at the server.")
    };
    (broke_rules || is_too_fast || traffic.too_soon > 0).then_some(remedy)
}

/// Anyone can put a name in a log. A group for `Foo Bar` would reach `Foo`, and one for `Googlebot2`, Googlebot.
/// Some parsers take a group for `bot` to mean every crawler with that in its name.
fn is_safe_to_name(token: &str, is_named: bool) -> bool {
    let is_one_word = token != "*" && !token.contains(' ');
    let lower = token.to_lowercase();
    let letters = token.split(|next: char| !next.is_ascii_alphabetic()).next();
    let is_like_another = || {
        letters.and_then(directory::find).is_some()
            || directory::search(Some(token), None).iter().any(|known| known.token.to_lowercase().contains(&lower))
    };
    (directory::find(token).is_some() || (is_one_word && (is_named || !is_like_another())))
        && values::agent(token).is_ok()
        && lint(format!("User-agent: {token}").as_bytes()).is_empty()
}

fn sets_delay(key: Key, value: &[u8]) -> bool {
    match key {
        Key::CrawlDelay => timing::crawl_delay(value).is_some_and(|delay| delay > 0),
        _ => key == Key::RequestRate,
    }
}

/// Writes one suggestion. `inherited` is what the crawler obeys now and would lose by being named.
fn write(
    writer: &mut RobotsWriter,
    traffic: &AgentTraffic,
    token: &str,
    remedy: &Remedy,
    inherited: Option<AgentRules<'_, '_>>,
) -> Result<(), SpecError> {
    let AgentTraffic { requests, disallowed, too_soon, peak_per_second: peak, .. } = traffic;
    let figures = format!("requests {requests}, disallowed {disallowed}, too soon {too_soon}, peak {peak} a second");
    writer.line(&format!("# {token}: {figures}."), SOURCE_FIELD)?;
    match remedy {
        Remedy::Note(note) => {
            writer.line(&format!("# {note}"), SOURCE_FIELD)?;
            return writer.line("", SOURCE_FIELD);
        }
        Remedy::Block => {
            writer.record(Key::UserAgent, token, SOURCE_FIELD)?;
            writer.record(Key::Disallow, "/", SOURCE_FIELD)?;
        }
        Remedy::Slow { add_delay } => {
            writer.record(Key::UserAgent, token, SOURCE_FIELD)?;
            if *add_delay {
                writer.record(Key::CrawlDelay, SUGGESTED_SECONDS, SOURCE_FIELD)?;
            }
            inherited.map_or(Ok(()), |rules| copy(writer, &rules))?;
        }
    }
    writer.end_group()
}

fn copy(writer: &mut RobotsWriter, rules: &AgentRules<'_, '_>) -> Result<(), SpecError> {
    for record in rules.records().filter(|record| !matches!(record.key, Key::Sitemap | Key::Host | Key::CleanParam)) {
        writer.record(record.key, &record.text().replace(char::is_control, " "), SOURCE_FIELD)?;
    }
    for rule in rules.rules() {
        let key = if rule.directive == Directive::Allow { Key::Allow } else { Key::Disallow };
        writer.record(key, &format!("{}{}", rule.origin.unwrap_or_default(), rule.pattern), SOURCE_FIELD)?;
    }
    Ok(())
}

/// Whether a User-agent line that is appended to the file would join its last group.
fn ends_in_open_group(robots_txt: &[u8]) -> bool {
    let text = Source::new(robots_txt, false);
    let keys = text.lines().filter_map(|line| line.field()).map(|field| field.key);
    keys.fold(NextAgentLine::default(), NextAgentLine::after) != NextAgentLine::StartsGroup
}
