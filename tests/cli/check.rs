//! `robotsd check`.

use std::io::{BufRead, BufReader, Write};

use crate::assert_has;
use crate::shell::*;
use crate::support::*;

#[tokio::test]
async fn the_exit_code_tells_allowed_denied_deferred_and_failed_apart() {
    let (site, down, service) = (Site::new(RULES), Site::new(Reply::new(503, "")), Service::start(&[]).await);
    let (shell, [open, shut, later]) = (Shell::at(&service.url), [site.url("/"), site.url("/cart"), down.url("/")]);
    assert_eq!(shell.run(&format!("check {open}")).await.text(0), format!("allow\t{open}\tno matching rule\n"));
    assert_eq!(shell.run(&format!("check {shut}")).await.text(1), format!("deny\t{shut}\tDisallow: /cart (line 2)\n"));
    assert_has!(shell.run(&format!("check --json {open} {shut} {later}")).await.json(3), [
        {"url": open, "allowed": true}, {"url": shut, "rule": {"line": 2}}, {"verdict": "defer", "cause": "status"}
    ]);
    let mixed = shell.run(&format!("check --json urls.txt {open}")).await;
    assert_has!(mixed.says(2, "argument 1: `urls.txt` is neither a file nor a URL").json(2), [{"url": open}]);
    shell.run(&format!("check --robots - {shut}")).await.says(0, "no User-agent line");
    shell.run("check").await.says(2, "holds no URLs");
}

#[tokio::test]
async fn a_file_and_the_service_both_heed_the_agent_its_fallback_and_the_purpose() {
    let rules = "User-agent: Parent\nContent-Usage: train-ai=n\nDisallow: /a\n\nUser-agent: *\nDisallow: /b\n";
    let (site, service) = (Site::new(rules), Service::start(&[]).await);
    let (online, offline, urls) =
        (Shell::at(&service.url), Shell::offline(), [site.url("/a"), site.url("/b")].join(" "));
    offline.write("robots.txt", rules);
    for (shell, command) in [(online, "check"), (offline, "check --robots robots.txt")] {
        let ask = async |options: &str| shell.run(&format!("{command} --json {options} {urls}")).await.json(1);
        assert_has!(ask("--agent Child/1.0").await, [{"allowed": true}, {"allowed": false}]);
        assert_has!(ask("--fallback Uncle,Parent").await, [{"allowed": false}, {"allowed": true}]);
        assert_has!(ask("--agent Parent --purpose train_ai").await, [{"reason": "rule"}, {"reason": "usage"}]);
        shell.run(&format!("{command} --agent Mozilla/5.0 {urls}")).await.says(2, "--agent");
    }
}

#[tokio::test]
async fn a_list_beyond_the_services_limits_is_answered_in_order() {
    let (site, service) = (Site::new(RULES), Service::start(&[]).await);
    let short = (0..12_000).map(|number| site.url(&format!("/{}/{number}", ["cart", "page"][number % 2])));
    let urls: Vec<String> = short.chain((0..1100).map(|_| site.url(&"/x".repeat(8000)))).collect();
    let shell = Shell::at(&service.url);
    shell.write("urls.txt", urls.join("\n"));
    let outcome = shell.run("check urls.txt").await;
    assert_eq!(outcome.text(1).lines().count(), urls.len());
    for (line, url) in outcome.out.lines().zip(&urls) {
        assert!(line.starts_with(&format!("{}\t{url}\t", if url.contains("cart") { "deny" } else { "allow" })));
    }
}

#[test]
fn each_url_is_answered_before_the_next_arrives_and_a_closed_pipe_ends_the_run_quietly() {
    let shell = Shell::offline();
    let mut child = shell.command("check --robots robots.txt").spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (path, verdict) in [("/cart", "deny"), ("/", "allow")] {
        write!(input, "http://a.localhost{path}\r\n").unwrap();
        assert!(output.next().unwrap().unwrap().starts_with(verdict));
    }
    drop(output);
    writeln!(input, "http://a.localhost/").unwrap();
    let end = child.wait_with_output().unwrap();
    assert_eq!((end.status.code(), end.stderr), (Some(141), Vec::new()));
}

#[tokio::test]
async fn a_url_cannot_steer_the_terminal_and_stays_whole_in_json() {
    let (shell, url) = (Shell::offline(), format!("http://a.localhost/{}é😀", String::from_iter(STEERING)));
    let shown = shell.pipe(&url, "check --robots robots.txt").await;
    assert!(shown.text(0).contains(r"/\u{1b}\u{9b}\u{202e}\u{7f}é😀"), "{shown:?}");
    assert_has!(shell.pipe(&url, "check --robots robots.txt --json").await.json(0), [{"url": url}]);
}
