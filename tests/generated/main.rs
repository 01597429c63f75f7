//! Runs clients that openapi-generator made from the API document. `.ci/generated` builds them.

#[path = "../support/mod.rs"]
mod support;

use http_body_util::BodyExt;
use serde_json::{Value, json};
use support::{Answer, HttpSite, Protocol, RULES, Service, Site};
use tokio::process::Command;

const SECRET: &str = "0123456789abcdef";

/// Gives every object a new field, and every reason and outcome a new value.
fn add_to(answer: &mut Value) {
    match answer {
        Value::Array(items) => items.iter_mut().for_each(add_to),
        Value::Object(fields) => {
            for (name, value) in fields.iter_mut() {
                match name.as_str() {
                    "reason" | "outcome" => *value = "later".into(),
                    "headers" => {}
                    _ => add_to(value),
                }
            }
            fields.insert("added_later".into(), json!({"list": [1]}));
        }
        _ => {}
    }
}

/// The service, with what a later release may add to its answers.
fn later_release(service: &Service) -> HttpSite {
    let (client, url) = (service.client.clone(), service.url.clone());
    HttpSite::new(Protocol::Http, move |request| {
        let (head, body) = request.into_parts();
        let mut request = client.request(head.method, format!("{url}{}", head.uri));
        request = request.bearer_auth(SECRET).header("content-type", "application/json");
        async move {
            let mut answer = Answer::to(request.body(body.collect().await.unwrap().to_bytes())).await.json();
            add_to(&mut answer);
            let mut reply = HttpSite::reply(answer.to_string());
            reply.headers_mut().insert("content-type", "application/json".parse().unwrap());
            reply
        }
    })
}

/// What the client prints against today's service, and against a later one.
async fn outputs_of(client: impl Fn() -> Command) -> Vec<String> {
    let service = Service::start(&[("api_keys", &format!("fleet:crawler:{SECRET}"))]).await;
    let later = later_release(&service);
    let mut outputs = Vec::new();
    for url in [service.url.clone(), format!("http://127.0.0.1:{}", later.port)] {
        let site = Site::new(RULES);
        let output = client().args([&url, SECRET, &site.url("/")]).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        outputs.push(String::from_utf8(output.stdout).unwrap());
    }
    outputs
}

#[tokio::test]
#[ignore = "needs the client that .ci/generated builds"]
async fn the_go_client_takes_a_permit_from_this_release_and_a_later_one() {
    assert_eq!(
        outputs_of(|| Command::new(std::env::var("GO_CLIENT").unwrap())).await,
        ["deny rule 2\nallow no_matching_rule\nreleased\nfetched\n", "deny later 2\nallow later\nlater\nlater\n"]
    );
}

#[tokio::test]
#[ignore = "needs the client that .ci/generated builds"]
async fn the_java_client_takes_a_permit_from_this_release_and_a_later_one() {
    let java = || {
        let mut java = Command::new("java");
        java.args(["-cp", &std::env::var("JAVA_CLASS_PATH").unwrap(), "TakePermit"]);
        java
    };
    assert_eq!(
        outputs_of(java).await,
        ["deny rule 2\nallow no_matching_rule\nreleased\n", "deny later 2\nallow later\nlater\n"]
    );
}
