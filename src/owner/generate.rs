//! Writes a robots.txt file that means what was asked, and that the linter finds nothing in.
//!
//! ```
//! use robotsd::owner::generate::{Spec, generate};
//!
//! let spec: Spec = serde_json::from_str(r#"{"groups": [{"agents": ["*"], "disallow": ["/cart"]}]}"#)?;
//! assert_eq!(generate(&spec)?, "User-agent: *\nDisallow: /cart\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod spec;
pub(crate) mod values;
mod writer;

use foldhash::{HashMap, HashSet};

pub use spec::{GroupSpec, Preference, Preferences, Spec, SpecError};
pub(crate) use writer::{RobotsWriter, SpecField};

use crate::formats::robots::{Key, first_word};
use crate::formats::usage::{SIGNAL_LABELS, USAGE_LABELS};
use crate::owner::directory;

/// The lower-case name of each agent in the spec, and where it is first given.
type NamedAgents = HashMap<String, FirstMention>;

#[derive(Clone, Copy)]
struct FirstMention {
    group: usize,
    place: SpecField,
}

/// The file for a spec.
///
/// # Errors
/// If a value would be read as something else, a rule would be overridden, or the file would pass 500 KiB.
pub fn generate(spec: &Spec) -> Result<String, SpecError> {
    let mut writer = RobotsWriter::default();
    let mut named = NamedAgents::default();
    let general = spec.groups.iter().position(|group| group.agents.iter().any(|agent| agent.trim() == "*"));

    for (index, group) in spec.groups.iter().enumerate() {
        write_agents(&mut writer, index, group, &mut named)?;
        if let Some(delay) = group.crawl_delay_ms {
            let place = SpecField::InGroup(index, "crawl_delay_ms", None);
            writer.record(Key::CrawlDelay, &values::seconds(delay).map_err(|cause| place.error(cause))?, place)?;
        }
        write_usage(&mut writer, spec.usage)?;
        // An agent with a group of its own no longer reads that of `*`, so a mere delay would lift every rule.
        let is_only_delay = group.crawl_delay_ms.is_some() && group.allow.is_empty() && group.disallow.is_empty();
        let source = general.filter(|_| is_only_delay).unwrap_or(index);
        write_rules(&mut writer, source, &spec.groups[source])?;
        writer.end_group()?;
    }
    check_first_words(&named)?;

    if general.is_none() && (spec.groups.is_empty() || spec.usage != Preferences::default()) {
        writer.record(Key::UserAgent, "*", SpecField::Top("usage"))?;
        write_usage(&mut writer, spec.usage)?;
        writer.end_group()?;
    }
    write_blocked(&mut writer, spec, &named)?;
    write_sitemaps(&mut writer, &spec.sitemaps)?;
    writer.lint_output()
}

fn write_agents(
    writer: &mut RobotsWriter,
    index: usize,
    group: &GroupSpec,
    named: &mut NamedAgents,
) -> Result<(), SpecError> {
    if group.agents.is_empty() {
        return Err(
            SpecField::InGroup(index, "agents", None).error("it is empty; name a crawler, or `*` for all of them")
        );
    }
    for (item, agent) in group.agents.iter().enumerate() {
        let place = SpecField::InGroup(index, "agents", Some(item));
        let agent = values::agent(agent).map_err(|cause| place.error(cause))?;
        let first = *named.entry(agent.to_ascii_lowercase()).or_insert(FirstMention { group: index, place });
        if first.group != index {
            return Err(
                place.error(format!("`{agent}` is also {}, and would obey both groups; name it once", first.place))
            );
        }
        if first.place == place {
            writer.record(Key::UserAgent, agent, place)?;
        }
    }
    Ok(())
}

/// A name in a file also applies to its first word.
fn check_first_words(named: &NamedAgents) -> Result<(), SpecError> {
    let clashes = named.iter().filter_map(|(name, mention)| {
        let other = named.get(first_word(name))?;
        (other.group != mention.group).then_some((mention.place, other.place))
    });
    clashes.min().map_or(Ok(()), |(place, other)| {
        Err(place.error(format!("its first word is {other}, which would obey both groups; put them in one")))
    })
}

fn write_rules(writer: &mut RobotsWriter, index: usize, group: &GroupSpec) -> Result<(), SpecError> {
    // Allow comes first for the old crawlers that stop at the first match.
    for (key, field, paths) in [(Key::Allow, "allow", &group.allow), (Key::Disallow, "disallow", &group.disallow)] {
        for (item, path) in paths.iter().enumerate() {
            let place = SpecField::InGroup(index, field, Some(item));
            writer.record(key, &values::path(path).map_err(|cause| place.error(cause))?, place)?;
        }
    }
    Ok(())
}

/// Preferences belong to a group, so each group repeats them.
fn write_usage(writer: &mut RobotsWriter, usage: Preferences) -> Result<(), SpecError> {
    let schemes = [(Key::ContentUsage, USAGE_LABELS, ["y", "n"]), (Key::ContentSignal, SIGNAL_LABELS, ["yes", "no"])];
    for (key, labels, [yes, no]) in schemes {
        let stated =
            labels.iter().zip([usage.train_ai, usage.ai_use, usage.search]).filter_map(|(label, preference)| {
                Some(format!("{label}={}", if preference? == Preference::Allow { yes } else { no }))
            });
        let statement = stated.collect::<Vec<_>>().join(", ");
        if !statement.is_empty() {
            writer.record(key, &statement, SpecField::Top("usage"))?;
        }
    }
    Ok(())
}

/// A crawler that the spec names keeps its own group, so that a category can have exceptions.
fn write_blocked(writer: &mut RobotsWriter, spec: &Spec, named: &NamedAgents) -> Result<(), SpecError> {
    let mut seen = HashSet::default();
    for (item, &category) in spec.block.iter().enumerate() {
        if !seen.insert(category) {
            continue;
        }
        let place = SpecField::Item("block", item);
        let mut crawlers = directory::search(None, Some(category));
        crawlers.retain(|crawler| {
            let token = crawler.token.to_ascii_lowercase();
            !named.contains_key(&token) && !named.contains_key(first_word(&token))
        });
        if !crawlers.is_empty() {
            crawlers.iter().try_for_each(|crawler| writer.record(Key::UserAgent, &crawler.token, place))?;
            writer.record(Key::Disallow, "/", place)?;
            writer.end_group()?;
        }
    }
    Ok(())
}

fn write_sitemaps(writer: &mut RobotsWriter, sitemaps: &[String]) -> Result<(), SpecError> {
    for (item, sitemap) in sitemaps.iter().enumerate() {
        let place = SpecField::Item("sitemaps", item);
        writer.record(Key::Sitemap, &values::sitemap(sitemap).map_err(|cause| place.error(cause))?, place)?;
    }
    Ok(())
}
