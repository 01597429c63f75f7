//! Finds the lines of a robots.txt file that do not do what their author meant.
//!
//! ```
//! use robotsd::owner::lint::{Code, lint};
//!
//! let findings = lint(b"User-agent: *\nDisallow: /cart\n\nUser-agent: SlowBot\nCrawl-delay: 10\n");
//! assert_eq!((findings[0].line, findings[0].code), (4, Code::DelayDropsRules));
//! ```

mod delay_only_groups;
mod finding;
mod google;
mod keys;
mod paths;
mod sections;
mod shadowed_rules;
mod usage;
mod values;

use finding::Findings;
pub use finding::{Code, Finding, LintReport, Severity};
pub(crate) use google::portable_path;
pub(crate) use values::looks_like_several_urls;

use crate::formats::robots::lines::{Field, Source};
use crate::formats::robots::{Key, Robots};

/// All that a crawler has to read of a file (RFC 9309 2.5).
pub const PORTABLE_FILE_BYTES: usize = 500 << 10;

/// Counted per code, so that a flood of one kind hides no other.
const MAX_FINDINGS_PER_CODE: usize = 50;

/// A record and the number of its line.
#[derive(Clone, Copy)]
struct NumberedField<'a> {
    line: u32,
    field: Field<'a>,
}

/// The findings in line order, at most 50 of each code. A last one, [`Code::MoreFindings`], counts any left out.
pub fn lint(bytes: &[u8]) -> Vec<Finding> {
    report(bytes).findings
}

/// The findings of [`lint`], and how many there are in all.
pub fn report(bytes: &[u8]) -> LintReport {
    lint_up_to(bytes, MAX_FINDINGS_PER_CODE)
}

pub(crate) fn lint_up_to(bytes: &[u8], per_code: usize) -> LintReport {
    let source = Source::new(bytes, false);
    let mut findings = Findings::up_to(per_code);
    let is_html = check_html(&source, &mut findings);
    check_size(&source, &mut findings);

    let mut fields: Vec<NumberedField<'_>> = Vec::new();
    let mut in_group = false;
    for line in source.lines() {
        match line.field() {
            Some(field) => {
                in_group |= field.key == Key::UserAgent;
                // Scripts and styles have lines such as `host: …` that were never meant as records.
                if in_group || !is_html {
                    keys::check_read(&line, &field, &mut findings);
                    values::check(line.number, &field, in_group, &mut findings);
                    google::check_line(&line, &field, &mut findings);
                }
                fields.push(NumberedField { line: line.number, field });
            }
            None if is_html => {}
            None => keys::check_ignored(&line, &mut findings),
        }
    }

    let robots = Robots::parse(bytes);
    let groups = robots.groups();
    let sections = sections::sections(&fields);
    delay_only_groups::check(&sections, &robots, &groups, &mut findings);
    usage::check_named_groups(&sections, &robots, &groups, &mut findings);
    shadowed_rules::check(&fields, &groups, &mut findings);
    google::check_index_pages(&robots, &groups, &mut findings);
    findings.finish()
}

fn check_html(source: &Source<'_>, findings: &mut Findings) -> bool {
    let opens_page = |text: &[u8]| {
        ["<!doctype", "<html", "<head", "<body"]
            .iter()
            .any(|tag| text.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag.as_bytes())))
    };
    let written = || source.lines().filter(|line| !line.content.trim_ascii().is_empty());
    // A tag or an HTML comment above real groups does not make the file a page.
    let has_groups = || written().any(|line| line.field().is_some_and(|field| field.key == Key::UserAgent));
    let first = written().next().filter(|line| line.content.trim_ascii().starts_with(b"<") && !has_groups());
    let Some(line) = first.or_else(|| written().find(|line| opens_page(line.content.trim_ascii()))) else {
        return false;
    };
    findings.add(
        line.number,
        Code::Html,
        "this is HTML or other markup; crawlers skip every line of it that is not a robots.txt record",
        "serve a plain text file at /robots.txt, or answer 404 if there is none",
    );
    true
}

fn check_size(source: &Source<'_>, findings: &mut Findings) {
    if source.truncated() || source.bytes().len() > PORTABLE_FILE_BYTES {
        let read = Source::new(&source.bytes()[..source.bytes().len().min(PORTABLE_FILE_BYTES)], true);
        let ours = if source.truncated() { ", and robotsd stops at 2 MiB" } else { "" };
        findings.add(
            read.lines().count() as u32 + 1,
            Code::TooLarge,
            format!("the file passes 500 KiB here; Google ignores the rest{ours}"),
            "replace lists of URLs with shared prefixes or `*` patterns",
        );
    }
}
