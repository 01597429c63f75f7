//! Which requests are signed. `clients/python/tests/test_signatures.py` has another implementation verify them.

use std::collections::HashMap;

use reqwest::Method;
use serde_json::{Value, json};

use super::check_as;
use crate::assert_has;
use crate::support::{Answer, CRAWLERS, CrawlersFile, HttpSite, Protocol, Proxy, RULES, Reply, Site, program};

const NEWS: &str = "the-news-team's-secret";
const OTHERS: &str = "the-other-team's-secret";
const UNBOUND: &str = "a-secret-without-binding";

fn secure_site() -> Site {
    let mut site = Site::at("127.0.0.1", Some(HttpSite::tls(false)));
    site.origin = format!("https://n0.site.localhost:{}", site.port);
    site.serve(RULES);
    site
}

fn headers_of(permit: &Value) -> HashMap<&str, &str> {
    let headers = permit["headers"].as_array().unwrap().iter();
    headers.map(|header| (header["name"].as_str().unwrap(), header["value"].as_str().unwrap())).collect()
}

fn seconds_valid(input: &str) -> i64 {
    let number = |name| input.split(';').find_map(|part| part.strip_prefix(name)).unwrap().parse::<i64>().unwrap();
    number("expires=") - number("created=")
}

/// The path of each request that a site has had, and whether it was signed.
fn signed_paths(site: &Site) -> Vec<(String, bool)> {
    site.requests().into_iter().map(|request| (request.path, request.headers.contains_key("signature"))).collect()
}

#[tokio::test]
async fn only_a_permit_for_an_https_url_of_a_crawler_with_a_key_is_signed() {
    let file = CrawlersFile::new(CRAWLERS);
    let service = Proxy::start(&[file.setting()]).await.service;
    let site = secure_site();
    let plain = Site::new(RULES);
    let permit = async |agent: &str, url: String, lease: i64| {
        service.results("/v1/permits", json!({"agent": agent, "urls": [url], "lease_ms": lease})).await[0].take()
    };
    assert_has!(check_as(&service, "NewsBot", &site.url("/a")).await, {"allowed": true, "headers": null});
    assert_has!(permit("NewsBot", site.url("/cart"), 0).await, {"allowed": false, "headers": null});
    assert_has!(permit("NewsBot", plain.url("/a"), 0).await, {"allowed": true, "headers": null});
    assert_eq!(signed_paths(&plain), [("/robots.txt".into(), false)]);
    for agent in ["ImageBot", "OwlBot"] {
        assert_has!(permit(agent, site.url("/a"), 0).await, {"allowed": true, "headers": null});
    }
    for (lease, seconds) in [(0, 60), (300_000, 300)] {
        let granted = permit("NewsBot", site.url("/a"), lease).await;
        let input = headers_of(&granted)["Signature-Input"];
        assert!(input.starts_with(r#"sig1=("@authority" "@target-uri" "signature-agent");"#), "{input}");
        assert!(input.contains(&file.key_id));
        let lasts = seconds.min(granted["lease_ms"].as_i64().unwrap() / 1000).max(60);
        assert!((lasts..=seconds + 1).contains(&seconds_valid(input)), "{input}");
    }
    assert_has!(permit("NewsBot", site.url("/b"), 0).await, {"reason": "paced", "headers": null});
}

#[tokio::test]
async fn a_redirect_is_signed_only_on_the_same_host_or_for_a_file_of_the_same_name() {
    let file = CrawlersFile::new(CRAWLERS);
    let service = Proxy::start(&[file.setting()]).await.service;
    let site = secure_site();
    let elsewhere = format!("https://n1.site.localhost:{}", site.port);
    site.serve(Reply::redirect("/moved"));
    site.serve_at("/moved", Reply::redirect(&format!("{elsewhere}/files/robots.txt")));
    site.serve_at("/files/robots.txt", Reply::redirect("/account"));
    assert_has!(check_as(&service, "NewsBot", &site.url("/a")).await, {"allowed": true});
    let wanted = [("/robots.txt", true), ("/moved", true), ("/files/robots.txt", true), ("/account", false)];
    assert_eq!(signed_paths(&site), wanted.map(|(path, is_signed)| (path.to_owned(), is_signed)));
    assert!(site.requests().iter().all(|request| request.headers["user-agent"].starts_with("NewsBot/2.0")));
}

#[tokio::test]
async fn the_proxy_replaces_a_clients_signature_only_where_it_signs() {
    let file = CrawlersFile::new(CRAWLERS);
    let proxy = Proxy::start(&[file.setting()]).await;
    for protocol in [Protocol::Https, Protocol::Http2] {
        let site = HttpSite::new(protocol, async |request: hyper::Request<_>| {
            let lines = |name| request.headers().get_all(name).iter().map(|line| line.to_str().unwrap()).collect();
            let headers: [Vec<&str>; 3] = ["signature-agent", "signature-input", "signature"].map(lines);
            HttpSite::reply(json!(headers).to_string())
        });
        let send = async |credentials| {
            let request = proxy.client(credentials).get(site.url("/a")).header("Signature-Agent", "own");
            let request = request.header("Signature-Input", "own").header("Signature", "own").header("Signature", "2");
            Answer::to(request).await.json()
        };
        assert_eq!(send("ImageBot:x").await, json!([["own"], ["own"], ["own", "2"]]));
        let signed = send("NewsBot:x").await;
        assert_has!(signed, [["\"https://bot.example\""], [{}], [{}]]);
        assert!(signed[1][0].as_str().unwrap().contains("\"@method\""));
        assert!(signed[2][0].as_str().unwrap().starts_with("sig1=:"));
    }
}

#[tokio::test]
async fn a_bound_key_visits_only_as_its_crawlers_and_no_other_key_signs_for_them() {
    let file = CrawlersFile::new(CRAWLERS);
    let keys = format!("news:crawler=newsbot:{NEWS},others:crawler = ImageBot + OwlBot:{OTHERS},ops:admin:{UNBOUND}");
    let proxy = Proxy::start(&[file.setting(), ("api_keys", &keys)]).await;
    let site = secure_site();
    let ask = async |path: &str, secret: &str, agent: &str| {
        let request = proxy.service.request(Method::POST, path).bearer_auth(secret);
        let mut body = json!({"agent": agent, "urls": [site.url("/a")]});
        if path == "/v1/permits" {
            body["lease_ms"] = 0.into();
        }
        Answer::to(request.json(&body)).await
    };
    assert_has!(ask("/v1/permits", NEWS, "NewsBot/2.0").await.json(), {"results": [{"headers": [{}, {}, {}]}]});
    for (secret, agent) in [(UNBOUND, "NewsBot"), (OTHERS, "OwlBot")] {
        assert_has!(ask("/v1/permits", secret, agent).await.json(), {"results": [{"allowed": true, "headers": null}]});
    }
    ask("/v1/permits", OTHERS, "NewsBot").await.is_problem(403, "bound to other crawlers");
    ask("/v1/permits", NEWS, "OwlBot").await.is_problem(403, "bound to other crawlers");
    assert_has!(ask("/v1/check", OTHERS, "NewsBot").await.json(), {"results": [{"allowed": true}]});

    let visit = async |secret: &str, path: &str| {
        Answer::to(proxy.client(&format!("NewsBot:{secret}")).get(site.url(path))).await
    };
    visit(NEWS, "/news").await;
    visit(UNBOUND, "/unbound").await;
    visit(OTHERS, "/others").await.is_problem(407, "bound to other crawlers");
    assert_eq!(signed_paths(&site)[2..], [("/news".into(), true), ("/unbound".into(), false)]);
}

#[tokio::test]
async fn the_command_line_sends_a_permits_signature_for_a_sitemap() {
    let file = CrawlersFile::new(CRAWLERS);
    let service = Proxy::start(&[file.setting()]).await.service;
    let site = secure_site();
    site.serve_at("/sitemap.xml", format!("<urlset><url><loc>{}</loc></url></urlset>", site.url("/a")).as_str());
    let mut command = tokio::process::Command::from(program());
    command.args(["check", "--agent", "NewsBot", "--sitemap", &site.url("/sitemap.xml")]);
    command.env("ROBOTSD_URL", &service.url).env("ROBOTSD_CA_FILE", &service.settings["ca_file"]);
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(signed_paths(&site), [("/robots.txt".into(), true), ("/sitemap.xml".into(), true)]);
}
