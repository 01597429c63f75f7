//! Addresses, keys, outages and `robotsd ready`.

use std::io::{BufRead, BufReader, Write};

use crate::assert_has;
use crate::shell::*;
use crate::support::*;

#[tokio::test]
async fn a_service_that_is_down_defers_every_url_and_is_reported_once() {
    let shell = Shell::offline();
    let outcome = shell.pipe("http://a.localhost/\n".repeat(10_000), "check --json").await;
    let answers = outcome.says(3, &shell.closed_url).json(3);
    assert_eq!(answers.as_array().unwrap().len(), 10_000);
    for answer in answers.as_array().unwrap() {
        assert_has!(answer, {"verdict": "defer", "allowed": false, "reason": "service_unavailable"});
    }
    shell.run("history").await.says(2, "ROBOTSD_URL");
}

#[tokio::test]
async fn a_wrong_address_says_so_in_one_line() {
    let site = Site::new("");
    let base = format!("http://127.0.0.1:{}", site.port);
    site.serve_at("/v1/overrides?ended=false&limit=1000", "<html>");
    Shell::at(&base).run("history").await.says(2, "does not answer as robotsd does (status 404");
    Shell::at(&base).run("override list").await.says(2, "does not answer as robotsd does (an unknown reply");
    Shell::at(&base.replace("http://", "")).run("history").await.says(2, "must be a URL like");
    let with_password = Shell::at(&base.replace("//", "//me:hunter2@"));
    assert!(!with_password.run("history").await.says(2, "credentials").err.contains("hunter2"));
    assert!(!with_password.run("history --help").await.text(0).contains("hunter2"));
}

/// The address of a server that gives one request this answer.
fn gateway(status: u16, media_type: &'static str) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).skip_until(b'}').unwrap();
        let head = format!("HTTP/1.1 {status} X\r\nContent-Type: {media_type}\r\nConnection: close\r\n\r\n");
        write!(stream, r#"{head}{{"type": "about:blank", "title": "No", "status": {status}, "detail": "no route"}}"#)
    });
    address
}

#[tokio::test]
async fn only_a_4xx_with_the_media_type_of_a_problem_is_a_refusal() {
    let problem = "application/problem+json";
    for (status, media_type, exit_code) in [
        (400, problem, 2),
        (404, "Application/Problem+JSON; charset=utf-8", 2),
        (404, "application/json", 3),
        (401, "text/html", 3),
        (408, problem, 3),
        (429, problem, 3),
        (503, problem, 3),
        (302, problem, 3),
        (200, "text/html", 3),
    ] {
        let outcome = Shell::at(&gateway(status, media_type)).run("check http://a.localhost/").await;
        assert_eq!(
            (outcome.code, outcome.out.starts_with("defer")),
            (exit_code, exit_code == 3),
            "{status} {media_type}"
        );
    }
}

#[tokio::test]
async fn the_key_is_sent_and_never_shown() {
    let key = "0123456789abcdef0123";
    let (site, service) = (Site::new(RULES), Service::start(&[("api_keys", &format!("fleet:crawler:{key}"))]).await);
    let check = format!("check {}", site.origin);
    for wrong in ["", "wrong-secret", "wrong-\x01secret"] {
        let outcome = Shell::at(&service.url).with("ROBOTSD_API_KEY", wrong).run(&check).await;
        assert!(outcome.says(2, "ROBOTSD_API_KEY").out.is_empty() && !outcome.err.contains("wrong-"));
    }
    let shell = Shell::at(&service.url).with("ROBOTSD_API_KEY", &format!("{key}\r\n"));
    assert!(shell.run(&check).await.text(0).starts_with("allow"));
    assert!(!shell.run("check --help").await.text(0).contains(key));
    shell.run("override add deny a.localhost --note asked").await.says(2, "role admin");
}

#[tokio::test]
async fn proxy_variables_do_not_divert_calls() {
    let (proxy, service) = (Site::new(""), Service::start(&[]).await);
    let address = format!("http://127.0.0.1:{}", proxy.port);
    let shell = Shell::at(&service.url).with("NO_PROXY", "").with("no_proxy", "");
    let shell = ["http_proxy", "HTTP_PROXY", "ALL_PROXY"].iter().fold(shell, |shell, name| shell.with(name, &address));
    assert_eq!((shell.run("history").await.code, proxy.hits()), (0, 0));
}

#[tokio::test]
async fn ready_exits_with_0_only_for_a_200_and_otherwise_with_1() {
    let (site, service) = (Site::new(""), Service::start(&[]).await);
    assert_eq!(Shell::at(&format!("{}/", service.url)).run("ready").await.text(0), "");
    for status in [204, 404, 503] {
        site.serve_at("/readyz", Reply::new(status, ""));
        Shell::at(&format!("http://127.0.0.1:{}", site.port)).run("ready").await.says(1, &status.to_string());
    }
    Shell::offline().run("ready").await.says(1, "no answer");
    Shell::at("nonsense").run("ready").await.says(1, "ROBOTSD_URL");
}

#[tokio::test]
async fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Shell::offline().run(&format!("completions {shell}")).await.text(0).contains("fallback"));
    }
}
