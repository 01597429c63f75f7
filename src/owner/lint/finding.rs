//! What the linter reports.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Crawlers do not do what the file seems to say.
    Error,
    /// Some crawlers do not, or the line has no effect.
    Warning,
    /// Worth knowing, and often harmless.
    Info,
}

/// The kind of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = FindingCode)]
pub enum Code {
    /// An agent given only a delay no longer obeys the `*` rules.
    DelayDropsRules,
    /// A group without rules merges with the next and inherits its Disallow lines.
    GroupsMerge,
    /// The file is a web page.
    Html,
    /// The file is over 500 KiB.
    TooLarge,
    /// A rule stands above the first User-agent line.
    RuleOutsideGroup,
    /// Several records share a line.
    JoinedLines,
    /// A User-agent line names nobody.
    UnreadableAgent,
    /// A delay, rate or visit time cannot be read.
    UnreadableDelay,
    /// A Content-Usage or Content-Signal line, or a part of it, cannot be read.
    UnreadableUsage,
    /// An agent with a group of its own is not bound by a refusal that is stated for `*`.
    GroupDropsUsage,
    /// A Content-Usage or Content-Signal line stands above the first User-agent line.
    UsageOutsideGroup,
    /// A key is misspelled.
    Typo,
    /// No colon follows a key.
    MissingColon,
    /// Invisible characters or tags surround a record.
    Litter,
    /// A line is neither a record nor a comment.
    UnreadableLine,
    /// A delay stands above the first User-agent line.
    DelayOutsideGroup,
    /// A path starts with neither `/` nor `*`.
    PathWithoutSlash,
    /// A rule gives a whole URL.
    AbsoluteUrl,
    /// A path holds a blank.
    SpaceInPath,
    /// A path or URL holds a backslash, a quotation mark or an invisible character.
    StrayCharacter,
    /// A line lists several paths or sitemaps.
    SeveralValues,
    /// A sitemap is not an absolute URL.
    RelativeSitemap,
    /// A rule never decides, and the opposite holds for its URLs.
    OverriddenRule,
    /// Google reads the line otherwise than robotsd.
    GoogleDiffers,
    /// A rule never decides, because another says the same.
    RedundantRule,
    /// A record's key is not one that robotsd reads.
    UnknownKey,
    /// Findings were left out.
    MoreFindings,
}

impl Code {
    fn severity(self) -> Severity {
        use Code::*;
        match self {
            DelayDropsRules | GroupsMerge | Html | TooLarge | RuleOutsideGroup | JoinedLines | UnreadableAgent
            | UnreadableDelay | UnreadableUsage | GroupDropsUsage => Severity::Error,
            Typo | MissingColon | Litter | UnreadableLine | DelayOutsideGroup | PathWithoutSlash | AbsoluteUrl
            | SpaceInPath | StrayCharacter | SeveralValues | UsageOutsideGroup | RelativeSitemap | OverriddenRule
            | GoogleDiffers => Severity::Warning,
            RedundantRule | UnknownKey | MoreFindings => Severity::Info,
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Something in a file that its author should look at.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// Its line, from 1.
    #[schema(example = 2)]
    pub line: u32,
    /// How much it matters.
    pub severity: Severity,
    /// Its kind.
    pub code: Code,
    /// What crawlers make of the line. Quoted text is shortened, and its control characters are escaped.
    #[schema(example = "`Disalow` is a misspelling; robotsd reads it as `Disallow`, but other crawlers may not")]
    pub message: String,
    /// What to do about it.
    #[schema(example = "write `Disallow`")]
    pub fix: Option<String>,
}

/// What is wrong with a file.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Findings)]
pub struct LintReport {
    /// In line order, at most 50 of each code. A clean file has none.
    pub findings: Vec<Finding>,
    /// How many were found, those that are left out included.
    pub total: usize,
}

/// Keeps the first findings of each code and counts the rest.
pub(super) struct Findings {
    kept: Vec<Finding>,
    counts: BTreeMap<Code, usize>,
    per_code: usize,
}

impl Findings {
    pub fn up_to(per_code: usize) -> Self {
        Self { kept: Vec::new(), counts: BTreeMap::new(), per_code }
    }

    pub fn add(&mut self, line: u32, code: Code, message: impl Into<String>, fix: impl Into<String>) {
        let count = self.counts.entry(code).or_default();
        *count += 1;
        if *count <= self.per_code {
            self.kept.push(Finding {
                line,
                severity: code.severity(),
                code,
                message: message.into(),
                fix: Some(fix.into()),
            });
        }
    }

    pub fn finish(self) -> LintReport {
        let Self { mut kept, counts, per_code } = self;
        kept.sort_by_key(|finding| (finding.line, finding.code));
        let over = counts.iter().filter(|(_, count)| **count > per_code);
        let left_out: Vec<String> = over.map(|(code, count)| format!("{} {code}", count - per_code)).collect();
        if let Some(last) = kept.last().filter(|_| !left_out.is_empty()) {
            let code = Code::MoreFindings;
            let message = format!("only {per_code} findings of each code are shown; left out: {}", left_out.join(", "));
            kept.push(Finding { line: last.line, severity: code.severity(), code, message, fix: None });
        }
        LintReport { findings: kept, total: counts.values().sum() }
    }
}
