//! Any bytes are a log that is audited or refused.
#![no_main]

use robotsd::formats::robots::Robots;
use robotsd::owner::logs::LogAudit;

const FILE: &[u8] = b"User-agent: *\nDisallow: /a\nCrawl-delay: 2\n";

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    let robots = Robots::parse(FILE);
    let mut audit = LogAudit::new(&robots);
    audit.add("log", log);
    if let Ok(report) = audit.run() {
        assert!(report.agents.iter().all(|agent| agent.disallowed.max(agent.too_soon) <= agent.requests));
        let _ = report.suggest(FILE);
    }
});
