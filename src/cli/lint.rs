//! `robotsd lint`: findings, printed as a compiler does.

use clap::{Args, ValueHint};
use console::{Style, style};

use super::input::Input;
use super::robots_file::RobotsSource;
use super::terminal::{self, escape_controls, wrap};
use super::{Status, values};
use crate::base::quote::excerpt;
use crate::formats::robots::lines::Source;
use crate::owner::lint::{self, Code, Finding, Severity};

#[derive(Args)]
#[command(after_help = "Exit code: 0 no errors or warnings, 1 some, 2 the file cannot be read.")]
pub struct Lint {
    /// A file, or a URL of a site, which is fetched without the service. By default, or as -, standard input
    #[arg(value_name = "FILE|URL", value_hint = ValueHint::FilePath)]
    file: Option<RobotsSource>,

    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

impl Lint {
    pub fn run(self) -> anyhow::Result<Status> {
        let file = self.file.map_or_else(|| Input::piped("a file or URL").map(RobotsSource::Local), Ok)?;
        let bytes = file.read()?;
        let report = lint::report(&bytes);
        let findings = &report.findings;
        terminal::print(match self.json {
            true => terminal::json_line(&report),
            false => render(&escape_controls(&file.to_string()), &Source::new(&bytes, false), findings),
        })?;
        Ok(if findings.iter().all(|finding| finding.severity == Severity::Info) { Status::Yes } else { Status::No })
    }
}

fn render(name: &str, source: &Source<'_>, findings: &[Finding]) -> String {
    let mut text = String::new();
    let mut lines = source.lines().peekable();
    let width = findings.last().map_or(0, |last| last.line.to_string().len()) + 2;
    for Finding { line: number, severity, code, message, fix } in findings {
        let look = match severity {
            Severity::Error => Style::new().red(),
            Severity::Warning => Style::new().yellow(),
            Severity::Info => Style::new().cyan(),
        };
        let place = style(format!("{name}:{number}:")).bold();
        let label = look.bold().apply_to(format!("{severity}:"));
        let heading = format!("{place} {label} {} {}\n", escape_controls(message), style(format!("[{code}]")).dim());
        text += &wrap(&heading, 0, width + 1);
        while lines.next_if(|line| line.number < *number).is_some() {}
        if let Some(line) = lines.peek().filter(|_| *code != Code::MoreFindings) {
            text +=
                &format!("{} {}\n", style(format!("{number:>width$} |")).blue(), excerpt(line.raw.trim_ascii_end()));
        }
        if let Some(fix) = fix {
            let fix = wrap(&escape_controls(fix), width + 6, width + 6);
            text += &format!("{:width$} {} {fix}\n", "", style("fix:").green().bold());
        }
        text += "\n";
    }
    let count = |(severity, noun): (Severity, &str)| {
        let count = findings.iter().filter(|finding| finding.severity == severity).count();
        (count > 0).then(|| values::count(count as u64, noun))
    };
    let nouns = [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Info, "note")];
    let counts: Vec<String> = nouns.into_iter().filter_map(count).collect();
    text + &format!("{name}: {}\n", if counts.is_empty() { "no findings".into() } else { counts.join(", ") })
}
