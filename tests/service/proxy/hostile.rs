use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{echo, get_with, refusal, visited_paths};
use crate::assert_has;
use crate::support::{HttpSite, Protocol, Proxy, RULES, Site, read_head};

#[tokio::test]
async fn no_spelling_reaches_a_disallowed_path() {
    let (proxy, site) = (Proxy::start(&[]).await, Site::new(RULES));
    let denied = ["/%63art", "/a/../cart", "/a/%2e%2E/cart", "/./cart", "/a\\..\\cart", "/cart#/../a", "/cart?/../a"];
    let folded = ["//cart/x", "/%2Fcart/x", "/%5ccart", "/;a/cart", "/;a%2Fb/cart", "/;a%2Fcart"];
    let ambiguous = ["/.%2Fcart/x", "/%2e%2fcart/x", "/.;/cart/x", "/a/..%2Fcart", "/a/%2e%2e%5ccart", "/a/..;/cart"];
    for (paths, status) in [(&denied[..], 403), (&folded[..], 403), (&ambiguous[..], 400)] {
        for path in paths {
            let head = read_head(&mut proxy.send(&get_with(&site.url(path), "")).await).await;
            assert!(head.starts_with(&format!("HTTP/1.1 {status}")), "{path}: {head}");
        }
    }
    for path in ["/cart/../open", "//open//cart", "/a%2Fcart;b/.c"] {
        read_head(&mut proxy.send(&get_with(&site.url(path), "")).await).await;
    }
    assert_eq!(visited_paths(&site), ["/open", "//open//cart", "/a%2Fcart;b/.c"]);
}

#[tokio::test]
async fn another_host_in_the_request_gets_past_nothing() {
    let (proxy, site) = (Proxy::start(&[]).await, Site::new(""));
    let authority = format!("{}:{}", site.host, site.port);
    for request in [
        get_with("/", "Host: other.localhost\r\n"),
        get_with("/", &format!("Host: {}:1\r\n", site.host)),
        get_with("/", &format!("Host: {authority}\r\nHost: other.localhost\r\n")),
        get_with(&site.other_host(1, "/"), ""),
        get_with(&format!("https://{authority}/"), ""),
        format!("CONNECT {authority} HTTP/1.1\r\n\r\n"),
        "EHLO other.localhost\r\n\r\n".to_owned(),
    ] {
        let mut tunnel = proxy.tunnel(&site.origin).await;
        tunnel.write_all(request.as_bytes()).await.unwrap();
        assert!(read_head(&mut tunnel).await.starts_with("HTTP/1.1 400"), "{request}");
    }
    assert_eq!(site.hits(), 0);
    read_head(&mut proxy.send(&get_with(&site.url("/"), "Host: other.localhost\r\n")).await).await;
    assert_eq!(site.requests().pop().unwrap().headers["host"], authority);
}

#[tokio::test]
async fn the_proxy_refuses_itself_its_api_and_addresses_that_are_not_public() {
    let (proxy, inside) = (Proxy::start(&[]).await, Site::at("127.0.0.2", None));
    let api_by_name = proxy.service.url.replace("127.0.0.1", "localhost");
    for url in [
        format!("http://{}/", proxy.address),
        format!("https://{}/", proxy.address),
        format!("{}/v1/overrides", proxy.service.url),
        format!("{api_by_name}/v1/overrides"),
        format!("http://127.0.0.2:{}/", inside.port),
        format!("http://127.0.0.2:{}/robots.txt", inside.port),
    ] {
        assert_has!(refusal(&proxy.get(&url).await, 403, "http_request_denied"), {"reason": "blocked_address"});
    }
    assert_eq!(inside.hits(), 0);
}

#[tokio::test]
async fn the_address_and_the_certificate_are_checked_at_the_dial_though_the_rules_are_known() {
    let (mut proxy, site) = (Proxy::start(&[]).await, HttpSite::new(Protocol::Https, echo));
    assert_eq!(proxy.get(&site.url("/")).await.status, 200);
    for (dropped_setting, status, error) in
        [("ca_file", 502, "tls_protocol_error"), ("allow_networks", 403, "http_request_denied")]
    {
        proxy.service.settings.remove(dropped_setting);
        proxy.service.signal("TERM");
        proxy.service.exit().await;
        proxy.service.restart().await;
        proxy.address = Proxy::address_of(&proxy.service);
        refusal(&proxy.get(&site.url("/")).await, status, error);
    }
}

#[tokio::test]
async fn ambiguous_framing_and_huge_heads_are_refused_and_end_the_connection() {
    let (proxy, site) = (Proxy::start(&[]).await, Site::new(""));
    for (lines, status) in [
        ("Content-Length: 5\r\nTransfer-Encoding: chunked\r\n".to_owned(), 400),
        ("Transfer-Encoding: chunked\r\ncontent-LENGTH: 5\r\n".to_owned(), 400),
        ("Content-Length: 5\r\nContent-Length: 0\r\n".to_owned(), 400),
        ("Transfer-Encoding: gzip, chunked\r\n".to_owned(), 400),
        ("Transfer-Encoding : chunked\r\n".to_owned(), 400),
        ("X: y\r\n".repeat(300), 431),
        (format!("X: {}\r\n", "y".repeat(66_000)), 431),
    ] {
        let smuggled = get_with(&site.url("/second"), "");
        let mut stream = proxy.send(&format!("{}0\r\n\r\n{smuggled}", get_with(&site.url("/"), &lines))).await;
        let mut answers = Vec::new();
        let _ = stream.read_to_end(&mut answers).await;
        assert!(answers.starts_with(format!("HTTP/1.1 {status}").as_bytes()), "{lines:.60}");
    }
    proxy.get(&site.url(&format!("/{}", "a".repeat(17_000)))).await.is_problem(400, "16 KiB");
    assert_eq!(site.hits(), 0);
}
