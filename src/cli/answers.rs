//! Prints the decisions of `check` and `audit` as they come, and keeps the score.

use std::io::{self, IsTerminal};

use console::Color;
use indicatif::HumanCount;
use serde::Serialize;

use super::table::{Cell, Column, Table};
use super::{Status, terminal, values};
use crate::base::time::{Millis, SECOND};
use crate::formats::robots::Directive;
use crate::model::decision::{Decision, Reason, Verdict};

/// What came of one URL or visit.
#[derive(Clone, Copy, PartialEq, Eq, strum::VariantArray)]
pub enum Mark {
    Allowed,
    Denied,
    TooSoon,
    Deferred,
    Unknown,
}

impl Mark {
    /// Its word in a row and in the summary, its color and its status.
    fn facts(self) -> (&'static str, &'static str, Color, Status) {
        match self {
            Self::Allowed => ("allow", "allowed", Color::Green, Status::Yes),
            Self::Denied => ("deny", "denied", Color::Red, Status::No),
            Self::TooSoon => ("too_soon", "too soon", Color::Red, Status::No),
            Self::Deferred => ("defer", "deferred", Color::Yellow, Status::Undecided),
            Self::Unknown => ("unknown", "unknown", Color::Yellow, Status::Undecided),
        }
    }

    pub fn cell(self) -> Cell {
        let (word, _, color, _) = self.facts();
        Cell::new(word).colored(color)
    }
}

impl From<Verdict> for Mark {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Allow => Self::Allowed,
            Verdict::Deny => Self::Denied,
            Verdict::Defer => Self::Deferred,
            Verdict::Unknown => Self::Unknown,
        }
    }
}

/// One line of output, with `N` columns.
pub trait Answer<const N: usize>: Serialize {
    fn mark(&self) -> Mark;

    fn cells(&self) -> [Cell; N];
}

enum Form<const N: usize> {
    Json,
    Table(Table<N>),
    /// For `cut` and `grep`.
    Tabs,
}

/// The answers so far.
pub struct Answers<const N: usize> {
    form: Form<N>,
    counts: [u64; MARKS.len()],
}

const MARKS: &[Mark] = <Mark as strum::VariantArray>::VARIANTS;

impl<const N: usize> Answers<N> {
    pub fn new(columns: [Column; N], json: bool) -> Self {
        let form = match (json, io::stdout().is_terminal()) {
            (true, _) => Form::Json,
            (false, true) => Form::Table(Table::new(columns)),
            (false, false) => Form::Tabs,
        };
        Self { form, counts: [0; _] }
    }

    /// Prints a batch above the bar, and puts the score on the bar.
    pub fn print(
        &mut self,
        batch: impl Iterator<Item = impl Answer<N>>,
        bar: &indicatif::ProgressBar,
    ) -> anyhow::Result<()> {
        let batch = batch.inspect(|answer| self.counts[answer.mark() as usize] += 1);
        let text: String = match &mut self.form {
            Form::Json => batch.map(|answer| terminal::json_line(&answer)).collect(),
            Form::Table(table) => table.render(batch.map(|answer| answer.cells())),
            Form::Tabs => batch.map(|answer| answer.cells().each_ref().map(Cell::text).join("\t") + "\n").collect(),
        };
        bar.set_message(self.score());
        bar.suspend(|| terminal::print(text))
    }

    /// Tells a person the score, and gives the status.
    pub fn finish(self) -> Status {
        if self.counts.iter().sum::<u64>() > 1 && io::stderr().is_terminal() {
            terminal::note(self.score());
        }
        self.seen().map(|(mark, _)| mark.facts().3).max().unwrap_or(Status::Failed)
    }

    fn seen(&self) -> impl Iterator<Item = (Mark, u64)> {
        MARKS.iter().copied().zip(self.counts).filter(|&(_, count)| count > 0)
    }

    fn score(&self) -> String {
        let parts: Vec<String> =
            self.seen().map(|(mark, count)| format!("{} {}", HumanCount(count), mark.facts().1)).collect();
        parts.join(", ")
    }
}

/// What a decision rests on, in words.
pub fn why(decision: &Decision) -> String {
    let Decision { rule, override_id, usage_source, cause, .. } = decision;
    let ground = match (decision.reason, rule, override_id, usage_source, cause) {
        (Reason::Rule, Some(rule), ..) => {
            let key = if rule.directive == Directive::Allow { "Allow" } else { "Disallow" };
            format!("{key}: {} (line {})", rule.pattern, rule.line)
        }
        (Reason::Override, _, Some(id), ..) => format!("override {id}"),
        (Reason::Usage, _, _, Some(source), _) => format!("purpose refused by {}", values::name(source)),
        (Reason::Unreachable, .., Some(cause)) => format!("unreachable ({})", values::name(cause)),
        (reason, ..) => <&str>::from(reason).replace('_', " "),
    };
    let whole_seconds = |wait: Millis| values::length(wait.saturating_add(SECOND - 1) / SECOND * SECOND);
    let remarks = [
        decision.detail.clone(),
        decision.crawl_delay_ms.filter(|_| decision.allowed).map(|delay| format!("delay {}", values::length(delay))),
        decision.retry_after_ms.map(|wait| format!("retry in {}", whole_seconds(wait))),
        decision.stale.then(|| "stale".into()),
        decision.truncated.then(|| "file cut at 2 MiB".into()),
    ];
    remarks.into_iter().flatten().fold(ground, |text, remark| text + "; " + &remark)
}
