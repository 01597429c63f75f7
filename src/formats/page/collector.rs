//! Adds up what a site, a page's headers and its HTML say, in that order. Its size does not grow with the page.

use super::links::Links;
use super::vocabulary::{Flag, Limit, PREVIEWS, PageDirective};
use super::{Directives, Ignored, LicenseSource, Restriction, Site};
use crate::base::time::Moment;
use crate::formats::robots::Agent;
use crate::formats::url::Target;
use crate::formats::usage::{self, Permission, Purpose, StatementSource, Usage};

const MAX_IGNORED: usize = 20;
const MAX_IGNORED_BYTES: usize = 100;

/// How a directive addresses the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope<'a> {
    Everyone,
    Named(&'a str),
}

/// A directive that reaches the agent, and where it was found.
#[derive(Clone, Copy)]
struct FoundDirective<'a> {
    directive: PageDirective,
    source: StatementSource,
    scope: Scope<'a>,
}

pub(super) struct DirectiveCollector<'a> {
    pub agent: &'a Agent,
    pub links: Links,
    pub revisit_after_days: Option<u32>,
    /// At most one for each directive, source and scope.
    found: Vec<FoundDirective<'a>>,
    usage: Usage,
    reservation: Option<(bool, StatementSource)>,
    ignored: Vec<Ignored>,
}

impl<'a> DirectiveCollector<'a> {
    pub fn new(agent: &'a Agent) -> Self {
        Self {
            agent,
            links: Links::default(),
            revisit_after_days: None,
            found: Vec::new(),
            usage: Usage::default(),
            reservation: None,
            ignored: Vec::new(),
        }
    }

    pub fn site(&mut self, site: Site<'_>, target: &Target<'_>) {
        if let Some(robots) = site.robots {
            let rules = robots.for_agent(self.agent);
            for (source, usage) in usage::declared(&rules, target) {
                self.usage(usage, source);
            }
            // Consent covers only what may be crawled. A refusal stands, as it does in checks.
            if !rules.check(target).allowed() {
                for purpose in Purpose::ALL {
                    if self.usage.get(purpose) == Permission::Allow {
                        *self.usage.get_mut(purpose) = Permission::Unknown;
                    }
                }
            }
            usage::licenses(robots, &rules).iter().for_each(|url| self.links.license(url, LicenseSource::RobotsTxt));
        }
        if let Some(entry) = site.tdmrep.and_then(|tdmrep| tdmrep.find(target)) {
            self.reservation = entry.reserved.map(|reserved| (reserved, StatementSource::Tdmrep));
            entry.policy.iter().for_each(|policy| self.links.policy(policy, StatementSource::Tdmrep));
        }
    }

    /// How a name in a meta tag or header addresses the agent, if it does.
    pub fn scope(&self, name: &str) -> Option<Scope<'a>> {
        let name = name.split_once('/').map_or(name, |(product, _version)| product);
        if name == "*" || name.eq_ignore_ascii_case("robots") {
            return Some(Scope::Everyone);
        }
        self.agent.names().find(|own| own.eq_ignore_ascii_case(name)).map(Scope::Named)
    }

    pub fn add(&mut self, directive: PageDirective, source: StatementSource, scope: Scope<'a>) {
        for known in self.found.iter_mut().filter(|known| known.source == source && known.scope == scope) {
            match (&mut known.directive, directive) {
                (PageDirective::Limit(known, least), PageDirective::Limit(limit, value)) if *known == limit => {
                    *least = value.min(*least);
                    return;
                }
                (known, _) if *known == directive => return,
                _ => {}
            }
        }
        self.found.push(FoundDirective { directive, source, scope });
    }

    pub fn usage(&mut self, usage: Usage, source: StatementSource) {
        self.usage = self.usage.and(usage);
        for purpose in Purpose::ALL.into_iter().filter(|&purpose| usage.get(purpose) == Permission::Deny) {
            self.add(PageDirective::Refusal(purpose), source, Scope::Everyone);
        }
    }

    /// A later source replaces an earlier one, even to lift a reservation. Within a source a reservation wins.
    pub fn tdm_reservation(&mut self, value: &str, source: StatementSource) {
        match usage::reservation(value) {
            Some(_) if self.reservation == Some((true, source)) => {}
            Some(reserved) => self.reservation = Some((reserved, source)),
            None => self.ignore_value("tdm-reservation", value, source),
        }
    }

    pub fn ignore(&mut self, text: &str, source: StatementSource) {
        let text = shortened(text);
        if !text.is_empty()
            && self.ignored.len() < MAX_IGNORED
            && !self.ignored.iter().any(|known| known.source == source && known.text == text)
        {
            self.ignored.push(Ignored { text: text.to_owned(), source });
        }
    }

    pub fn ignore_value(&mut self, name: &str, value: &str, source: StatementSource) {
        self.ignore(&[name, ": ", shortened(value)].concat(), source);
    }

    pub fn finish(mut self, target: &Target<'_>, now: Moment) -> Directives {
        if let Some((true, source)) = self.reservation {
            self.usage(Usage::RESERVED, source);
        }
        let directives = || self.found.iter().map(|found| found.directive);
        let has = |flag: Flag| directives().any(|directive| directive == PageDirective::Flag(flag));
        let least = |wanted: Limit| {
            let value = |directive: PageDirective| match directive {
                PageDirective::Limit(limit, value) if limit == wanted => Some(value),
                _ => None,
            };
            directives().filter_map(value).min()
        };
        let snippet = !has(Flag::NoSnippet) && least(Limit::Snippet) != Some(0);
        let length = |limit: Limit| if snippet { u32::try_from(least(limit)?).ok() } else { Some(0) };
        let unavailable_after = least(Limit::UnavailableAfter).map(Moment);
        let available = unavailable_after.is_none_or(|end| now <= end);
        let tdm_reservation = self.reservation.map(|(reserved, _)| reserved);
        let (licenses, policy) = self.links.resolve(target);
        Directives {
            index: available && !has(Flag::NoIndex),
            follow: !has(Flag::NoFollow),
            snippet,
            archive: !has(Flag::NoArchive),
            cache: !has(Flag::NoCache),
            translate: !has(Flag::NoTranslate),
            image_index: !has(Flag::NoImageIndex),
            image_ai: !has(Flag::NoImageAi) && !has(Flag::NoAi),
            index_if_embedded: (available && has(Flag::NoIndex) && has(Flag::IndexIfEmbedded)).then_some(true),
            max_snippet: length(Limit::Snippet),
            max_image_preview: least(Limit::ImagePreview).map(|size| PREVIEWS[size as usize].1),
            max_video_preview: length(Limit::VideoPreview),
            unavailable_after,
            revisit_after_days: self.revisit_after_days,
            usage: if has(Flag::NoAi) { self.usage.and(Usage::RESERVED) } else { self.usage },
            tdm_reservation,
            tdm_policy: policy.filter(|_| tdm_reservation != Some(false)),
            licenses,
            restrictions: self.found.iter().filter(|found| found.directive.restricts()).map(restriction).collect(),
            ignored: self.ignored,
        }
    }
}

fn restriction(&FoundDirective { directive, source, scope }: &FoundDirective<'_>) -> Restriction {
    let agent = match scope {
        Scope::Everyone => None,
        Scope::Named(name) => Some(name.to_owned()),
    };
    Restriction { directive: directive.name(), value: directive.value(), source, agent }
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_IGNORED_BYTES)]
}
