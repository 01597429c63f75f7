//! Content-Usage and Content-Signal, and how schemes combine.

use std::collections::BTreeSet;

use robotsd::formats::robots::Robots;
use robotsd::formats::usage::{self, Purpose, Statement, StatementSource};
use serde_json::json;

use crate::{VISIT, Visit, header, ignored};

#[test]
fn a_content_usage_value_is_a_structured_dictionary_in_the_file_and_the_header() {
    for (value, expected) in [
        ("train-ai=n, ai-use=y,search=y", "nyy"),
        ("train-ai=yes, ai-use=\"n\", search", "???"),
        ("train-ai=n;until=2030, later=(a b)", "n??"),
        ("train-ai=n, train-ai=y", "y??"),
        ("train-ai=n, train-ai=(n), search=n, search=0", "???"),
        ("train-ai=n, Search=n", "???"),
        ("train-ai=n search=n", "???"),
        ("bots=n, ai=n, train-genai=n", "???"),
        ("train-ai=n, ai-use=n, search=y", "nny"),
    ] {
        let robots = &format!("User-agent: *\nContent-Usage: {value} # comment");
        assert_eq!(Visit { robots, ..VISIT }.stances(), expected, "{value}");
        assert_eq!(Visit { headers: &[("content-usage", value)], ..VISIT }.stances(), expected, "{value}");
    }
}

#[test]
fn a_content_usage_header_that_says_nothing_is_listed() {
    assert_eq!(ignored(&header("Content-Usage", "Train-AI=n")), ["Train-AI=n"]);
}

#[test]
fn a_content_signal_value_is_read_in_any_case_and_spacing() {
    for (value, expected) in [
        ("search=yes,ai-input=no,ai-train=no", "nny"),
        ("AI-Train = No; Search=YES", "n?y"),
        ("ai-input=yes, use=reference", "?y?"),
        ("ai-train=perhaps, search=maybe", "???"),
        ("ai-train=, search=no", "??n"),
        ("train-ai=no", "???"),
        ("search=no, search=yes", "??y"),
    ] {
        let robots = &format!("User-agent: *\ncontent-signal: {value}");
        assert_eq!(Visit { robots, ..VISIT }.stances(), expected, "{value}");
    }
}

#[test]
fn the_longest_path_is_chosen_and_inherits_nothing_and_equal_paths_combine() {
    let usage = "User-agent: *
        Content-Usage: /press/\ttrain-ai=y
        Content-Usage: train-ai=n, search=y
        Content-Usage: /*.csv$ search=n
        Content-Usage: /caf%c3%a9 train-ai=n
        Content-Usage: /café train-ai=y, search=y
        Content-Usage: /quiet";
    let signal = usage.replace("Usage", "Signal").replace("train-ai", "ai-train");
    for robots in [usage, &signal.replace("=y", "=yes").replace("=n", "=no")] {
        for (path, expected) in [
            ("/", "n?y"),
            ("/press/a", "y??"),
            ("/Press/a", "n?y"),
            ("/a/b.csv", "??n"),
            ("/a/b.csv?x", "n?y"),
            ("/café/menu", "n?y"),
            ("/quiet", "???"),
        ] {
            let visit = Visit { robots, path, ..VISIT };
            assert_eq!(visit.stances(), expected, "{path}");
            assert_eq!(visit.refusal(Purpose::TrainAi).is_some(), expected.starts_with('n'), "{path}");
        }
    }
}

#[test]
fn a_statement_belongs_to_its_group() {
    let robots = "User-agent: *\nContent-Usage: train-ai=n\nUser-agent: AcmeBot\nContent-Usage: search=n";
    assert_eq!(Visit { robots, ..VISIT }.stances(), "??n");
    assert_eq!(Visit { robots, agent: "OtherBot", ..VISIT }.stances(), "n??");
}

#[test]
fn a_prepended_group_adds_to_the_sites_own() {
    let robots = "User-agent: *\nContent-Signal: search=yes, ai-train=no\nAllow: /\n
        User-agent: GPTBot\nDisallow: /\n\nUser-agent: *\nContent-Signal: ai-train=yes, ai-input=yes";
    assert_eq!(Visit { robots, ..VISIT }.stances(), "nyy");
}

#[test]
fn policy_comments_alone_state_nothing() {
    assert_eq!(Visit { robots: "# Content-Signal: ai-train=no\n", ..VISIT }.stances(), "???");
}

#[test]
fn a_disallowed_url_has_no_consent_but_keeps_its_refusals() {
    let visit = Visit { robots: "User-agent: *\nDisallow: /news\nContent-Usage: train-ai=n, search=y", ..VISIT };
    assert_eq!(visit.stances(), "n??");
    assert_eq!(visit.refusal(Purpose::TrainAi), Some(StatementSource::ContentUsage));
}

#[test]
fn each_scheme_chooses_its_own_path_and_then_a_refusal_wins() {
    let visit = Visit {
        robots: "User-agent: *\nContent-Usage: /news/ train-ai=y, ai-use=y, search=y\nContent-Signal: ai-train=no",
        headers: &[("Content-Usage", "search=n"), ("Content-Usage", "search=y, train-ai=y")],
        ..VISIT
    };
    assert_eq!(visit.stances(), "nyn");
    assert_eq!(Purpose::ALL.map(|purpose| visit.refusal(purpose)), [Some(StatementSource::ContentSignal), None, None]);
    assert_eq!(
        json!(visit.read().restrictions),
        json!([
            {"directive": "usage", "value": "train_ai", "source": "content_signal"},
            {"directive": "usage", "value": "search", "source": "content_usage_header"},
        ])
    );
    assert_eq!(Visit { html: "<meta name=robots content=noai>", ..visit }.stances(), "nnn");
}

#[test]
fn statements_are_listed_with_their_lines_and_compared_without_them() {
    let listed = |file: &str| usage::statements(Robots::parse(file.as_bytes()).records()).collect::<Vec<_>>();
    let meaning = |file: &str| listed(file).into_iter().map(Statement::meaning).collect::<BTreeSet<_>>();
    let file = "User-agent: *\nCrawl-delay: 1\nContent-Signal: /%61 search=yes";
    let usage = json!({"train_ai": "unknown", "ai_use": "unknown", "search": "allow"});
    assert_eq!(json!(listed(file)), json!([{"line": 3, "scheme": "content_signal", "path": "/a", "usage": usage}]));
    assert_eq!(meaning(file), meaning("content-signal: /a  SEARCH=yes"));
    assert_ne!(meaning(file), meaning("Content-Signal: /a search=no"));
}

#[test]
fn a_purpose_has_one_name_everywhere_and_an_unknown_one_lists_them() {
    let error = serde_json::from_value::<Purpose>(json!("mining")).unwrap_err().to_string();
    for purpose in Purpose::ALL {
        assert!(error.contains(purpose.name()), "{error}");
        assert_eq!(json!(purpose), purpose.name());
        assert_eq!(clap::ValueEnum::from_str(purpose.name(), false), Ok(purpose));
    }
}
