//! The site owner's tools: lint, generate, the directory and the log audit.

mod directory;
mod generate;
mod lint;
mod log_formats;
mod logs;
mod suggestions;

use robotsd::base::time::{Millis, Moment};
use robotsd::formats::robots::{Agent, Robots};
use robotsd::formats::url::Target;

fn allows(robots_txt: &str, agent: &str, path: &str) -> bool {
    let (robots, agent) = (Robots::parse(robots_txt.as_bytes()), Agent::parse(agent).unwrap());
    robots.for_agent(&agent).check(&Target::parse(&format!("https://example.com{path}")).unwrap()).allowed()
}

fn delay(robots_txt: &str, agent: &str) -> Option<Millis> {
    Robots::parse(robots_txt.as_bytes()).for_agent(&Agent::parse(agent).unwrap()).delay(Moment(0))
}

/// The text as Windows programs save it.
fn windows_forms(text: &str) -> [Vec<u8>; 3] {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{FEFF}{crlf}");
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [crlf.into_bytes(), marked.into_bytes(), utf16]
}
