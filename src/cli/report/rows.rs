//! A report's rows in a terminal and in a spreadsheet.

use std::collections::BTreeMap;

use indicatif::{DecimalBytes, HumanCount};

use crate::cli::table::Column::{Left, Right};
use crate::cli::table::{Cell, Table};
use crate::cli::{spreadsheet, values};
use crate::model::totals::{ReportBy, ReportRow};

/// The reasons that have a column in CSV.
const REASONS: [&str; 4] = ["rule", "usage", "override", "forbidden"];

/// What came of a permit, in few enough classes for columns.
#[derive(Clone, Copy, PartialEq, Eq, strum::VariantArray, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum OutcomeClass {
    #[strum(serialize = "status_2xx")]
    Success,
    #[strum(serialize = "status_3xx")]
    Redirect,
    #[strum(serialize = "status_4xx")]
    ClientError,
    #[strum(serialize = "status_5xx")]
    ServerError,
    OtherStatus,
    Failed,
    Unreported,
}

impl OutcomeClass {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// The class of a key of [`ReportRow::statuses`].
    fn of(status: &str) -> Self {
        match status.parse::<u16>() {
            Ok(200..300) => Self::Success,
            Ok(300..400) => Self::Redirect,
            Ok(400..500) => Self::ClientError,
            Ok(500..600) => Self::ServerError,
            Ok(_) => Self::OtherStatus,
            Err(_) => Self::Failed,
        }
    }

    pub fn count(self, row: &ReportRow) -> i64 {
        if self == Self::Unreported {
            return row.permits - row.statuses.values().sum::<i64>();
        }
        row.statuses.iter().filter(|(status, _)| Self::of(status) == self).map(|(_, count)| count).sum()
    }
}

pub fn refusals(row: &ReportRow) -> i64 {
    row.refused.values().sum()
}

pub fn add_to(sum: &mut ReportRow, row: &ReportRow) {
    let add_counts = |sums: &mut BTreeMap<String, i64>, counts: &BTreeMap<String, i64>| {
        for (name, count) in counts {
            *sums.entry(name.clone()).or_default() += count;
        }
    };
    sum.permits += row.permits;
    sum.bytes = sum.bytes.saturating_add(row.bytes);
    add_counts(&mut sum.statuses, &row.statuses);
    add_counts(&mut sum.refused, &row.refused);
}

pub fn number(count: i64) -> String {
    HumanCount(count.unsigned_abs()).to_string()
}

pub fn size(bytes: i64) -> String {
    DecimalBytes(bytes.unsigned_abs()).to_string()
}

/// The row's host, agent, key or day. Calls that needed no key have an empty one.
pub fn name(row: &ReportRow) -> &str {
    if row.name().is_empty() { "(no key)" } else { row.name() }
}

pub fn table(by: ReportBy) -> Table<9> {
    let name = match by {
        ReportBy::Host => "HOST",
        ReportBy::Agent => "AGENT",
        ReportBy::Key => "KEY",
        ReportBy::Day => "DAY (UTC)",
    };
    Table::new([
        Left(name),
        Right("PERMITS"),
        Right("2XX"),
        Right("3XX"),
        Right("4XX"),
        Right("5XX"),
        Right("FAILED"),
        Right("SIZE"),
        Left("REFUSED"),
    ])
}

pub fn cells(row: &ReportRow) -> [Cell; 9] {
    let count = |class: OutcomeClass| Cell::new(number(class.count(row)));
    let refused: Vec<String> =
        row.refused.iter().map(|(reason, &count)| format!("{reason} {}", number(count))).collect();
    [
        Cell::new(name(row)),
        Cell::new(number(row.permits)),
        count(OutcomeClass::Success),
        count(OutcomeClass::Redirect),
        count(OutcomeClass::ClientError),
        count(OutcomeClass::ServerError),
        count(OutcomeClass::Failed),
        Cell::new(size(row.bytes)),
        Cell::optional((!refused.is_empty()).then(|| refused.join(", "))),
    ]
}

pub fn csv_header(by: ReportBy) -> anyhow::Result<String> {
    let mut header = vec![values::name(by), "permits".into()];
    header.extend(OutcomeClass::ALL.iter().map(|class| <&str>::from(class).to_owned()));
    header.extend(["bytes".into(), "refused".into()]);
    header.extend(REASONS.map(|reason| format!("refused_{reason}")));
    header.push("refused_other".into());
    csv_lines([header])
}

pub fn csv(rows: &[ReportRow]) -> anyhow::Result<String> {
    csv_lines(rows.iter().map(csv_record))
}

fn csv_record(row: &ReportRow) -> Vec<String> {
    let by_reason = REASONS.map(|reason| row.refused.get(reason).copied().unwrap_or(0));
    let mut counts = vec![row.permits];
    counts.extend(OutcomeClass::ALL.iter().map(|class| class.count(row)));
    counts.extend([row.bytes, refusals(row)]);
    counts.extend(by_reason);
    counts.push(refusals(row) - by_reason.iter().sum::<i64>());
    std::iter::once(spreadsheet::text(row.name())).chain(counts.iter().map(i64::to_string)).collect()
}

fn csv_lines(records: impl IntoIterator<Item = Vec<String>>) -> anyhow::Result<String> {
    let mut writer = spreadsheet::writer(Vec::new());
    for record in records {
        writer.write_record(record)?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}
