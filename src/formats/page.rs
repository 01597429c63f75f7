//! What a fetched page says about indexing and use, in its headers and HTML. Pure: no I/O, no clock, no async.
//!
//! ```
//! use robotsd::formats::page::{self, Site};
//! use robotsd::formats::robots::Agent;
//! use robotsd::formats::url::Target;
//! use robotsd::base::time::Moment;
//!
//! let agent = Agent::parse("ExampleBot")?;
//! let target = Target::parse("https://example.com/")?;
//! let html = r#"<meta name="examplebot" content="noindex"><!-- <meta name="robots" content="nofollow"> -->"#;
//! let directives = page::read(&agent, &target, &[], html, Site::default(), Moment::now());
//! assert!(!directives.index && directives.follow);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod collector;
mod date;
mod directives;
mod headers;
mod html;
mod links;
mod list;
mod meta;
mod nesting;
mod vocabulary;

use serde::Deserialize;
use utoipa::ToSchema;

pub use directives::{Directives, Ignored, ImagePreview, License, LicenseSource, Restriction};

use crate::base::time::Moment;
use crate::formats::robots::{Agent, Robots};
use crate::formats::url::Target;
use crate::formats::usage::TdmRep;

/// One header line of the page's response.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[schema(as = PageHeader)]
pub struct Header {
    /// Its name, in any case.
    #[schema(example = "X-Robots-Tag")]
    pub name: String,
    /// Its value. Give repeated headers one by one: joining them changes which agent a directive is for.
    #[schema(example = "examplebot: noindex, nofollow")]
    pub value: String,
}

/// The files of the page's origin, where it has them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Site<'a> {
    /// Its robots.txt.
    pub robots: Option<&'a Robots>,
    /// Its tdmrep.json.
    pub tdmrep: Option<&'a TdmRep>,
}

/// Gathers all that a site and one of its pages say to an agent, in time linear in their size.
pub fn read(
    agent: &Agent,
    target: &Target<'_>,
    headers: &[Header],
    html: &str,
    site: Site<'_>,
    now: Moment,
) -> Directives {
    let mut collector = collector::DirectiveCollector::new(agent);
    collector.site(site, target);
    for header in headers {
        let name = header.name.trim().to_ascii_lowercase();
        // Browsers' debugging protocols join repeated headers with line feeds.
        header.value.lines().for_each(|line| collector.header(&name, line.trim()));
    }
    html::scan(html, |element| collector.element(element));
    collector.finish(target, now)
}
