//! Links to licences and mining policies.

use url::Url;

use super::{License, LicenseSource};
use crate::formats::url::{MAX_URL_BYTES, Target, web_url};
use crate::formats::usage::StatementSource;

const MAX_LICENSES_PER_SOURCE: usize = 16;

/// Links as written. They are resolved at the end, when the page's base is known.
#[derive(Default)]
pub(super) struct Links {
    licenses: Vec<(LicenseSource, String)>,
    policy: Option<(StatementSource, String)>,
    base: Option<String>,
}

impl Links {
    pub fn license(&mut self, link: &str, source: LicenseSource) {
        let known = || self.licenses.iter().filter(|(from, _)| *from == source);
        if (is_usable(link) || source == LicenseSource::Inline)
            && known().count() < MAX_LICENSES_PER_SOURCE
            && known().all(|(_, other)| other != link)
        {
            self.licenses.push((source, link.to_owned()));
        }
    }

    /// A later source replaces an earlier one. Within a source the first policy counts.
    pub fn policy(&mut self, link: &str, source: StatementSource) {
        if is_usable(link) && self.policy.as_ref().is_none_or(|(earlier, _)| *earlier != source) {
            self.policy = Some((source, link.to_owned()));
        }
    }

    /// Only the first `base` element counts.
    pub fn base(&mut self, link: &str) {
        if self.base.is_none() && is_usable(link) {
            self.base = Some(link.to_owned());
        }
    }

    /// The licences and the policy, as absolute URLs.
    pub fn resolve(mut self, target: &Target<'_>) -> (Vec<License>, Option<String>) {
        if self.licenses.is_empty() && self.policy.is_none() {
            return (Vec::new(), None);
        }
        let page = Url::parse(&target.to_string()).ok();
        let document = self.base.and_then(|base| web_url(&base, page.as_ref())).or_else(|| page.clone());
        let resolve = |link: &str, base: &Option<Url>| web_url(link, base.as_ref()).map(String::from);
        self.licenses.sort_by_key(|(source, _)| *source);
        let licenses = self.licenses.iter().filter_map(|&(source, ref link)| {
            let url = match source {
                LicenseSource::Inline => None,
                LicenseSource::LinkElement => Some(resolve(link, &document)?),
                _ => Some(resolve(link, &page)?),
            };
            Some(License { url, source })
        });
        let policy = self.policy.and_then(|(source, link)| match source {
            StatementSource::Tdmrep => resolve(&link, &page.as_ref()?.join("/.well-known/tdmrep.json").ok()),
            StatementSource::Meta => resolve(&link, &document),
            _ => resolve(&link, &page),
        });
        (licenses.collect(), policy)
    }
}

fn is_usable(link: &str) -> bool {
    link.len() <= MAX_URL_BYTES && !link.trim().is_empty()
}

pub(super) fn is_rsl(media_type: &str) -> bool {
    media_type.split(';').next().is_some_and(|essence| essence.trim().eq_ignore_ascii_case("application/rsl+xml"))
}

pub(super) fn is_license(relations: &str, media_type: &str) -> bool {
    is_rsl(media_type) && relations.split_ascii_whitespace().any(|relation| relation.eq_ignore_ascii_case("license"))
}

/// The targets of the RSL links in a `Link` header (RFC 8288 3).
pub(super) fn in_header(value: &str) -> impl Iterator<Item = &str> {
    split_unquoted(value, ',').filter_map(|link| {
        let (target, parameters) = link.trim_start().strip_prefix('<')?.split_once('>')?;
        let parameter = |wanted: &str| {
            let mut pairs = split_unquoted(parameters, ';').filter_map(|pair| pair.split_once('='));
            pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted)).map(|pair| pair.1.trim().trim_matches('"'))
        };
        is_license(parameter("rel")?, parameter("type")?).then_some(target)
    })
}

/// Splits at each separator that is outside quotes and angle brackets.
fn split_unquoted(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut closer = None;
    let mut escaped = false;
    text.split(move |character: char| {
        match (closer, character) {
            _ if escaped => escaped = false,
            (Some('"'), '\\') => escaped = true,
            (None, '"') => closer = Some('"'),
            (None, '<') => closer = Some('>'),
            (None, _) => return character == separator,
            (Some(end), _) if end == character => closer = None,
            (Some(_), _) => {}
        }
        false
    })
}
