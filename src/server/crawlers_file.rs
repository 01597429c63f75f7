//! Reads `ROBOTSD_CRAWLERS_FILE`.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, anyhow};
use serde::Deserialize;
use toml::Spanned;

use super::settings;
use crate::formats::robots::Agent;
use crate::model::crawler::{Crawler, Crawlers};
use crate::model::signing::{SignatureAgent, SignatureForm, Signer, SigningKey};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CrawlersFile {
    crawler: Option<Vec<CrawlerTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CrawlerTable {
    name: Spanned<String>,
    user_agent: Spanned<String>,
    signing_key: Option<Spanned<String>>,
    signature_agent: Option<Spanned<String>>,
    signature_form: Option<SignatureForm>,
    #[serde(default)]
    other_keys: Vec<Spanned<String>>,
}

/// What is wrong, and at which bytes of the file.
struct Mistake {
    span: Range<usize>,
    cause: String,
}

impl Mistake {
    fn new(field: &str, value: &Spanned<String>, cause: impl Display) -> Self {
        Self { span: value.span(), cause: format!("{field}: {cause}") }
    }
}

pub fn read(path: &Path) -> anyhow::Result<Crawlers> {
    let text = read_text(path).with_context(|| format!("ROBOTSD_CRAWLERS_FILE: cannot read {}", path.display()))?;
    parse(&text, path.parent().unwrap_or(path)).map_err(|mistake| {
        let line = 1 + text.bytes().take(mistake.span.start).filter(|&byte| byte == b'\n').count();
        anyhow!("ROBOTSD_CRAWLERS_FILE: {}, line {line}: {}", path.display(), mistake.cause)
    })
}

fn read_text(path: &Path) -> std::io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.into_owned())
}

fn parse(text: &str, folder: &Path) -> Result<Crawlers, Mistake> {
    let file: CrawlersFile = toml::from_str(text)
        .map_err(|error| Mistake { span: error.span().unwrap_or_default(), cause: error.message().to_owned() })?;
    // A file that was emptied by accident would give each crawler the files of another name.
    let cause = "there is no [[crawler]]; to list none, drop the setting or write crawler = []";
    let tables = file.crawler.ok_or_else(|| Mistake { span: 0..0, cause: cause.to_owned() })?;
    let mut names = foldhash::HashSet::default();
    let mut crawlers = Vec::new();
    for table in tables {
        let name = crawler_name(&table.name)?;
        if !names.insert(name.clone()) {
            return Err(Mistake::new("name", &table.name, format!("{name} is given twice, and case does not count")));
        }
        let user_agent = settings::user_agent(table.user_agent.get_ref().trim_matches(' '))
            .map_err(|cause| Mistake::new("user_agent", &table.user_agent, format!("{cause}, on one line")))?;
        crawlers.push(Crawler { name, user_agent, signer: signer(&table, folder)? });
    }
    Ok(Crawlers::new(crawlers))
}

fn crawler_name(written: &Spanned<String>) -> Result<String, Mistake> {
    let agent = Agent::parse(written.get_ref()).map_err(|error| Mistake::new("name", written, error))?;
    if agent.name() == "*" || !agent.name().eq_ignore_ascii_case(written.get_ref().trim()) {
        return Err(Mistake::new("name", written, "give the name alone, such as NewsBot; the rest goes in user_agent"));
    }
    Ok(agent.name().to_owned())
}

fn signer(table: &CrawlerTable, folder: &Path) -> Result<Option<Signer>, Mistake> {
    let Some(key_path) = &table.signing_key else {
        if table.signature_agent.is_none() && table.signature_form.is_none() && table.other_keys.is_empty() {
            return Ok(None);
        }
        let cause = "it is missing; signature_agent, signature_form and other_keys mean nothing without it";
        return Err(Mistake::new("signing_key", table.signature_agent.as_ref().unwrap_or(&table.name), cause));
    };
    let cause = "it is missing; give the https:// URL at which the public key is published";
    let url = table.signature_agent.as_ref().ok_or_else(|| Mistake::new("signature_agent", key_path, cause))?;
    let agent = SignatureAgent::parse(url.get_ref().trim_matches(' '), table.signature_form.unwrap_or_default())
        .map_err(|error| Mistake::new("signature_agent", url, error))?;
    let key = read_key("signing_key", key_path, folder)?;
    let other_keys = table.other_keys.iter().map(|path| read_key("other_keys", path, folder));
    Ok(Some(Signer { key, other_keys: other_keys.collect::<Result<_, _>>()?, agent }))
}

/// A path that cannot be read is not repeated, since it may be the key itself.
fn read_key(field: &str, written: &Spanned<String>, folder: &Path) -> Result<SigningKey, Mistake> {
    let path = folder.join(written.get_ref());
    let pem = read_text(&path).map_err(|error| {
        Mistake::new(field, written, format!("cannot read the key: {error}; give its path, from this file's folder"))
    })?;
    SigningKey::from_pem(&pem).map_err(|error| Mistake::new(field, written, format!("{}: {error}", path.display())))
}
