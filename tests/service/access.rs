//! Keys, and what protects a service that has none.

use reqwest::Method;
use serde_json::json;

use crate::assert_has;
use crate::support::*;

#[tokio::test]
async fn without_keys_a_web_page_cannot_drive_the_service() {
    let service = Service::start(&[]).await;
    let status =
        async |path, name, value| Answer::to(service.request(Method::GET, path).header(name, value)).await.status;
    for (name, value) in [
        ("host", "rebound.example:9309"),
        ("host", "127.0.0.1.example"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(status("/v1/fetches", name, value).await, 403, "{value}");
    }
    for (name, value) in
        [("host", "LOCALHOST:9309"), ("host", "[::1]"), ("host", "[::1]:1"), ("sec-fetch-site", "same-origin")]
    {
        assert_eq!(status("/v1/fetches", name, value).await, 200, "{value}");
    }
    assert_eq!(status("/docs/", "sec-fetch-site", "cross-site").await, 200, "a link to the docs must work");
}

#[tokio::test]
async fn with_no_auth_any_host_name_works_but_still_no_foreign_page() {
    let service = Service::start(&[("no_auth", "true")]).await;
    let named = || service.request(Method::GET, "/v1/fetches").header("host", "robotsd.internal");
    assert_eq!(Answer::to(named()).await.status, 200);
    Answer::to(named().header("sec-fetch-site", "cross-site")).await.is_problem(403, "web pages");
}

#[tokio::test]
async fn every_route_but_the_public_ones_needs_a_key_and_changes_need_an_admin() {
    let (crawler, admin) = ("c".repeat(20), "a:".repeat(10));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}# operators, on call\r\n\r\nops : Admin : {admin} \r\n")).unwrap();
    let keys = format!("fleet:crawler:{crawler}");
    let service = Service::start(&[("api_keys", &keys), ("api_keys_file", file.path().to_str().unwrap())]).await;

    let (mut open, mut for_admins) = (Vec::new(), Vec::new());
    for (path, item) in service.get("/openapi.json", &[]).await.json()["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let request = || service.request(method.to_uppercase().parse().unwrap(), &path.replace("{id}", "1"));
            let statuses = [request(), request().bearer_auth(&crawler[1..]), request().bearer_auth(&crawler)];
            match futures_util::future::join_all(statuses.map(Answer::to))
                .await
                .iter()
                .map(|answer| answer.status)
                .collect::<Vec<_>>()[..]
            {
                [401, 401, 403] => for_admins.push(format!("{method} {path}")),
                [401, 401, status] => assert!(status != 401 && operation["security"].is_array()),
                _ => open.push(path.clone()),
            }
        }
    }
    open.dedup();
    assert_eq!(open, ["/.well-known/http-message-signatures-directory", "/healthz", "/proxy-ca.pem", "/readyz"]);
    assert_eq!(
        for_admins,
        [
            "post /v1/overrides",
            "post /v1/overrides/bulk",
            "delete /v1/overrides/{id}",
            "delete /v1/pace",
            "post /v1/robots/refresh"
        ]
    );

    let draft = json!({"host": "a.localhost", "action": "deny", "note": "asked"});
    let made = Answer::to(service.request(Method::POST, "/v1/overrides").bearer_auth(&admin).json(&draft)).await;
    assert_has!(made.json(), {"created_by": "ops"});
    assert!(!service.log().contains(&crawler) && !service.log().contains(&admin));
}

#[tokio::test]
async fn a_reader_causes_no_fetch_or_permit_on_any_route_nor_through_the_proxy() {
    let secret = "r".repeat(20);
    let mut proxy = Proxy::start(&[("api_keys", &format!("legal:reader:{secret}"))]).await;
    proxy.service.use_key(&secret);
    let (service, site) = (&proxy.service, Site::new(RULES));
    let url = site.url("/");

    let mut refused = Vec::new();
    for (path, item) in service.get("/openapi.json", &[]).await.json()["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let mut request = service.request(method.to_uppercase().parse().unwrap(), &path.replace("{id}", "1"));
            let parameters = operation["parameters"].as_array().into_iter().flatten();
            for name in parameters.map(|parameter| parameter["name"].as_str().unwrap()) {
                match name {
                    "url" => request = request.query(&[(name, &url)]),
                    "agent" => request = request.query(&[(name, "OwlBot")]),
                    _ => {}
                }
            }
            if Answer::to(request).await.status == 403 {
                refused.push(format!("{method} {path}"));
            }
        }
    }
    let fetching = ["get /v1/check", "post /v1/check", "post /v1/pages", "get /v1/robots", "get /v1/robots/raw"];
    let pacing = ["post /v1/permits", "post /v1/permits/release", "delete /v1/pace", "post /v1/robots/refresh"];
    let overriding = ["post /v1/overrides", "post /v1/overrides/bulk", "delete /v1/overrides/{id}"];
    let mut wanted = [&fetching[..], &pacing, &overriding].concat();
    wanted.sort();
    refused.sort();
    assert_eq!(refused, wanted);

    service.get("/v1/%63heck", &[("url", &url), ("agent", "OwlBot")]).await.is_problem(403, "reader");
    let visits = json!({"visits": [{"url": url, "at": moment().await}]});
    assert_has!(service.results("/v1/audits", visits).await, [{"reason": "no_record"}]);
    let tried = service.results("/v1/evaluate", json!({"robots_txt": RULES, "urls": [url]})).await;
    assert_has!(tried, [{"verdict": "allow"}]);
    let proxied = Answer::to(proxy.client(&format!("OwlBot:{secret}")).get(&url)).await;
    assert!(proxied.status == 407 && proxied.text().contains("reader"));
    assert_eq!(
        [site.hits() as u64, service.metric("fetches_total").await, service.metric("permits_total").await],
        [0; 3]
    );
}
