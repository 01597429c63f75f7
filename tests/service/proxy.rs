//! The forward proxy. `tests/recipes` drives real clients through it.

mod authority;
mod deciding;
mod faults;
mod forwarding;
mod hostile;
mod run;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::{Value, json};

use crate::support::{Answer, HttpReply, HttpSite, RULES, Site};

/// Serves [`RULES`], and otherwise describes the request in JSON.
async fn echo(request: hyper::Request<Incoming>) -> HttpReply {
    if request.uri().path() == "/robots.txt" {
        return HttpSite::reply(RULES);
    }
    let (head, body) = request.into_parts();
    let headers = head.headers.iter().map(|(name, value)| (name.to_string(), json!(value.to_str().unwrap())));
    let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let description = json!({
        "version": format!("{:?}", head.version),
        "method": head.method.as_str(),
        "target": head.uri.to_string(),
        "headers": Value::Object(headers.collect()),
        "body": String::from_utf8_lossy(&body),
    });
    HttpSite::reply(description.to_string())
}

/// The problem document of an answer that the proxy has marked as its own.
#[track_caller]
fn refusal(answer: &Answer, status: u16, error: &str) -> Value {
    answer.is_problem(status, "");
    let mark = answer.headers["proxy-status"].to_str().unwrap();
    assert!(mark.starts_with(&format!("robotsd; error={error}")), "{mark}");
    serde_json::from_slice(&answer.bytes).unwrap()
}

/// The requests that a site has had, other than the service's own.
fn visits(site: &Site) -> Vec<crate::support::Request> {
    let mut requests = site.requests();
    requests.retain(|request| request.path != "/robots.txt" && !request.path.starts_with("/.well-known/"));
    requests
}

fn visited_paths(site: &Site) -> Vec<String> {
    visits(site).into_iter().map(|request| request.path).collect()
}

/// A request of OwlBot, with more header lines.
fn get_with(url: &str, lines: &str) -> String {
    format!("GET {url} HTTP/1.1\r\nUser-Agent: OwlBot\r\n{lines}\r\n")
}
