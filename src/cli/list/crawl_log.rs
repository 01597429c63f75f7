//! What crawlers write about the pages that they fetched.

use anyhow::{Context, ensure};

use super::kind::{ListField, ListKind, ListRow, is_time, is_url};

/// Heritrix's codes for a connection that broke or timed out. Its other codes below 1 mean that no request was sent.
const HERITRIX_SENT_WITHOUT_ANSWER: [i32; 2] = [-3, -4];

/// Scrapy's messages about a request that was sent, each with the words just before that request.
const SCRAPY_MESSAGES: [(&str, &str); 4] = [
    (" Crawled (", ") <"),
    (" Redirecting (", "> from <"),
    (" Retrying <", " Retrying <"),
    (" Error downloading <", " Error downloading <"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CrawlLog {
    /// `TIME STATUS SIZE URL …`
    Heritrix,
    /// `DATE TIME [scrapy.core.engine] DEBUG: Crawled (200) <GET URL> …`, among other messages.
    Scrapy,
    /// `KEY TIMESTAMP URL …`, or as CDXJ, `KEY TIMESTAMP {"url": …}`.
    Cdx,
}

impl CrawlLog {
    /// The format that a line is in.
    pub fn of(line: &str) -> Option<Self> {
        if heritrix_entry(line).is_some() {
            Some(Self::Heritrix)
        } else if scrapy_time(line).is_some() && (line.contains(" [scrapy.") || line.contains(" [scrapy]")) {
            Some(Self::Scrapy)
        } else {
            (cdx_entry(line).is_some() || is_cdx_header(line)).then_some(Self::Cdx)
        }
    }

    /// Gives nothing for a line that is not about a web page.
    pub fn row(self, kind: ListKind, line: &str) -> anyhow::Result<Option<ListRow>> {
        let visit =
            |url: &str, time: &str| is_url(url).then(|| ListRow::of(ListField::Url, url).with(ListField::At, time));
        match self {
            Self::Heritrix => {
                let entry = heritrix_entry(line).context("the line is not one of a Heritrix crawl.log")?;
                let was_sent = entry.status > 0 || HERITRIX_SENT_WITHOUT_ANSWER.contains(&entry.status);
                Ok(visit(entry.url, entry.time).filter(|_| was_sent || kind != ListKind::Visits))
            }
            Self::Scrapy => {
                let is_visit = kind != ListKind::Visits || !line.contains("['cached'");
                Ok(scrapy_time(line)
                    .zip(scrapy_url(line))
                    .filter(|_| is_visit)
                    .and_then(|(time, url)| visit(url, time)))
            }
            Self::Cdx if is_cdx_header(line) => Ok(None),
            Self::Cdx => {
                let entry = cdx_entry(line).context("the line is not one of a CDX or CDXJ index")?;
                Ok(visit(&cdx_url(entry.rest)?, &entry.time))
            }
        }
    }
}

struct HeritrixEntry<'a> {
    time: &'a str,
    status: i32,
    url: &'a str,
}

fn heritrix_entry(line: &str) -> Option<HeritrixEntry<'_>> {
    let mut words = line.split(' ').filter(|word| !word.is_empty());
    let time = words.next().filter(|word| is_time(word))?;
    let status = words.next()?.parse().ok()?;
    words.next().filter(|size| *size == "-" || size.parse::<u64>().is_ok())?;
    Some(HeritrixEntry { time, status, url: words.next()? })
}

fn scrapy_time(line: &str) -> Option<&str> {
    let (end, _) = line.match_indices(' ').nth(1)?;
    let time = &line[..end];
    is_time(&time.replace(',', ".")).then_some(time)
}

fn scrapy_url(line: &str) -> Option<&str> {
    let message = SCRAPY_MESSAGES.iter().find_map(|(opening, before)| line[line.find(opening)?..].split_once(before));
    let (_method, rest) = message?.1.split_once(' ')?;
    Some(rest.split_once('>')?.0)
}

struct CdxEntry<'a> {
    time: String,
    rest: &'a str,
}

fn is_cdx_header(line: &str) -> bool {
    ["CDX N", "CDX A", "!meta ", "!OpenWayback-CDXJ"].iter().any(|start| line.trim_start().starts_with(start))
}

fn cdx_entry(line: &str) -> Option<CdxEntry<'_>> {
    let (_key, rest) = line.split_once(' ')?;
    let (timestamp, rest) = rest.split_once(' ')?;
    Some(CdxEntry { time: archive_time(timestamp)?, rest })
}

fn cdx_url(rest: &str) -> anyhow::Result<String> {
    if !rest.starts_with('{') {
        let mut words = rest.split(' ');
        let url = words.clone().find(|word| is_url(word)).or(words.next()).unwrap_or_default();
        ensure!(url.contains(':'), "the line has no URL");
        return Ok(url.to_owned());
    }
    let object: serde_json::Value = serde_json::from_str(rest).ok().context("the line's JSON object is not whole")?;
    object["url"].as_str().map(str::to_owned).context("the object has no \"url\"")
}

/// A web archive's timestamp of 14 digits, or 17 with milliseconds, in RFC 3339. It is always in UTC.
pub fn archive_time(digits: &str) -> Option<String> {
    if !matches!(digits.len(), 14 | 17) || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let [year, month, day, hour, minute, second] = [0..4, 4..6, 6..8, 8..10, 10..12, 12..14].map(|part| &digits[part]);
    Some(format!("{year}-{month}-{day}T{hour}:{minute}:{second}.{:0<3}Z", &digits[14..]))
}
