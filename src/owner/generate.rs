//! Writes a robots.txt file that means what was asked, and that the linter finds nothing in.
//!
//! ```
//! use robotsd::owner::generate::{Spec, generate};
//!
//! let spec: Spec = serde_json::from_str(r#"{"groups": [{"agents": ["*"], "disallow": ["/cart"]}]}"#)?;
//! assert_eq!(generate(&spec)?, "User-agent: *\nDisallow: /cart\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod draft;
mod spec;
pub(crate) mod values;

use foldhash::{HashMap, HashSet};

pub(crate) use draft::{Draft, Place};
pub use spec::{GroupSpec, Preference, Preferences, Spec, SpecError};

use crate::formats::robots::{Key, first_word};
use crate::formats::usage::{SIGNAL_LABELS, USAGE_LABELS};
use crate::owner::directory;

/// The lower-case name of each agent in the spec, and where it is first given.
type Named = HashMap<String, (usize, Place)>;

/// The file for a spec.
///
/// # Errors
/// If a value would be read as something else, a rule would be overridden, or the file would pass 500 KiB.
pub fn generate(spec: &Spec) -> Result<String, SpecError> {
    let mut draft = Draft::default();
    let mut named = Named::default();
    let general = spec.groups.iter().position(|group| group.agents.iter().any(|agent| agent.trim() == "*"));

    for (index, group) in spec.groups.iter().enumerate() {
        write_agents(&mut draft, index, group, &mut named)?;
        if let Some(delay) = group.crawl_delay_ms {
            let place = Place::InGroup(index, "crawl_delay_ms", None);
            draft.record(Key::CrawlDelay, &values::seconds(delay).map_err(|cause| place.error(cause))?, place)?;
        }
        write_usage(&mut draft, spec.usage)?;
        // An agent with a group of its own no longer reads that of `*`, so a mere delay would lift every rule.
        let is_only_delay = group.crawl_delay_ms.is_some() && group.allow.is_empty() && group.disallow.is_empty();
        let source = general.filter(|_| is_only_delay).unwrap_or(index);
        write_rules(&mut draft, source, &spec.groups[source])?;
        draft.end_group()?;
    }
    check_first_words(&named)?;

    if general.is_none() && (spec.groups.is_empty() || spec.usage != Preferences::default()) {
        draft.record(Key::UserAgent, "*", Place::Field("usage"))?;
        write_usage(&mut draft, spec.usage)?;
        draft.end_group()?;
    }
    write_blocked(&mut draft, spec, &named)?;
    write_sitemaps(&mut draft, &spec.sitemaps)?;
    draft.proofread()
}

fn write_agents(draft: &mut Draft, index: usize, group: &GroupSpec, named: &mut Named) -> Result<(), SpecError> {
    if group.agents.is_empty() {
        return Err(Place::InGroup(index, "agents", None).error("it is empty; name a crawler, or `*` for all of them"));
    }
    for (item, agent) in group.agents.iter().enumerate() {
        let place = Place::InGroup(index, "agents", Some(item));
        let agent = values::agent(agent).map_err(|cause| place.error(cause))?;
        match *named.entry(agent.to_ascii_lowercase()).or_insert((index, place)) {
            (_, first) if first == place => draft.record(Key::UserAgent, agent, place)?,
            (other, _) if other == index => {}
            (_, first) => {
                return Err(place.error(format!("`{agent}` is also {first}, and would obey both groups; name it once")));
            }
        }
    }
    Ok(())
}

/// A name in a file also applies to its first word.
fn check_first_words(named: &Named) -> Result<(), SpecError> {
    let clashes = named.iter().filter_map(|(name, (group, place))| {
        let (other, other_place) = named.get(first_word(name))?;
        (other != group).then_some((place, other_place))
    });
    clashes.min().map_or(Ok(()), |(place, other)| {
        Err(place.error(format!("its first word is {other}, which would obey both groups; put them in one")))
    })
}

fn write_rules(draft: &mut Draft, index: usize, group: &GroupSpec) -> Result<(), SpecError> {
    // Allow comes first for the old crawlers that stop at the first match.
    for (key, field, paths) in [(Key::Allow, "allow", &group.allow), (Key::Disallow, "disallow", &group.disallow)] {
        for (item, path) in paths.iter().enumerate() {
            let place = Place::InGroup(index, field, Some(item));
            draft.record(key, &values::path(path).map_err(|cause| place.error(cause))?, place)?;
        }
    }
    Ok(())
}

/// Preferences belong to a group, so each group repeats them.
fn write_usage(draft: &mut Draft, usage: Preferences) -> Result<(), SpecError> {
    let schemes = [(Key::ContentUsage, USAGE_LABELS, ["y", "n"]), (Key::ContentSignal, SIGNAL_LABELS, ["yes", "no"])];
    for (key, labels, [yes, no]) in schemes {
        let stated = labels
            .iter()
            .zip([usage.train_ai, usage.ai_use, usage.search])
            .filter_map(|(label, wish)| Some(format!("{label}={}", if wish? == Preference::Allow { yes } else { no })));
        let statement = stated.collect::<Vec<_>>().join(", ");
        if !statement.is_empty() {
            draft.record(key, &statement, Place::Field("usage"))?;
        }
    }
    Ok(())
}

/// A crawler that the spec names keeps its own group, so that a category can have exceptions.
fn write_blocked(draft: &mut Draft, spec: &Spec, named: &Named) -> Result<(), SpecError> {
    let mut seen = HashSet::default();
    for (item, &category) in spec.block.iter().enumerate().filter(|(_, category)| seen.insert(**category)) {
        let place = Place::Item("block", item);
        let mut crawlers = directory::search(None, Some(category));
        crawlers.retain(|crawler| {
            let token = crawler.token.to_ascii_lowercase();
            !named.contains_key(&token) && !named.contains_key(first_word(&token))
        });
        if !crawlers.is_empty() {
            crawlers.iter().try_for_each(|crawler| draft.record(Key::UserAgent, &crawler.token, place))?;
            draft.record(Key::Disallow, "/", place)?;
            draft.end_group()?;
        }
    }
    Ok(())
}

fn write_sitemaps(draft: &mut Draft, sitemaps: &[String]) -> Result<(), SpecError> {
    for (item, sitemap) in sitemaps.iter().enumerate() {
        let place = Place::Item("sitemaps", item);
        draft.record(Key::Sitemap, &values::sitemap(sitemap).map_err(|cause| place.error(cause))?, place)?;
    }
    Ok(())
}
