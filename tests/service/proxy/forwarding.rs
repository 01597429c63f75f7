use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;

use super::{echo, get_with, refusal, visited_paths};
use crate::assert_has;
use crate::support::{Answer, HttpReply, HttpSite, Protocol, Proxy, RULES, Reply, Site, eventually, gzip, read_head};

#[tokio::test]
async fn requests_pass_in_each_protocol_and_share_a_connection_to_the_site() {
    let proxy = Proxy::start(&[]).await;
    let client = proxy.client("OwlBot:x");
    for (protocol, version) in [(Protocol::Http, "1.1"), (Protocol::Https, "1.1"), (Protocol::Http2, "2.0")] {
        let site = HttpSite::new(protocol, echo);
        for _ in 0..3 {
            let seen = Answer::to(client.get(site.url("/a%7e?x=*")).header("range", "bytes=1-2")).await.json();
            assert_has!(seen, {"version": format!("HTTP/{version}"), "headers": {"range": "bytes=1-2"}});
            assert!(seen["target"].as_str().unwrap().ends_with("/a%7e?x=*"), "{seen}");
            assert!(seen["headers"].get("proxy-authorization").is_none(), "{seen}");
        }
        assert_eq!(site.connections(), 2, "one for robots.txt and one for the pages");
        refusal(&Answer::to(client.get(site.url("/cart"))).await, 403, "http_request_denied");

        let upload = "u".repeat(3 << 20);
        let seen = Answer::to(client.post(site.url("/form")).body(upload.clone())).await.json();
        assert!(seen["method"] == "POST" && seen["body"] == upload);
        assert_eq!(Answer::to(client.post(site.url("/cart")).body(upload)).await.status, 403);
    }
}

#[tokio::test]
async fn a_chunked_upload_passes_after_another_request_on_its_connection() {
    let (proxy, site) = (Proxy::start(&[]).await, HttpSite::new(Protocol::Https, echo));
    let mut stream = proxy.tls_tunnel(&site.url("/")).await;
    stream.write_all(b"HEAD / HTTP/1.1\r\nContent-Length: 0\r\n\r\n").await.unwrap();
    assert!(read_head(&mut stream).await.starts_with("HTTP/1.1 200"));

    let head = "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue\r\nConnection: close\r\n\r\n";
    stream.write_all(head.as_bytes()).await.unwrap();
    assert!(read_head(&mut stream).await.starts_with("HTTP/1.1 100"));
    stream.write_all(b"11\r\nContent-Length: 5\r\n0\r\n\r\n").await.unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.unwrap();
    assert!(answer.contains(r#""body":"Content-Length: 5""#), "{answer}");
}

#[tokio::test]
async fn only_headers_for_one_hop_are_dropped_and_a_site_cannot_forge_the_proxys_marks() {
    let (proxy, site) = (Proxy::start(&[]).await, Site::new(""));
    let forged = "Proxy-Status: robotsd; error=http_request_denied\r\nProxy-Authenticate: Basic\r\n";
    let passed = "HTTP/1.1 403 Go Away\r\nX-oDD: 1\r\nSet-Cookie: a\r\nSet-Cookie: b\r\nContent-Length: 2\r\n";
    site.serve_at("/", Reply::raw(format!("{passed}{forged}Connection: X-Hop\r\nX-Hop: 1\r\n\r\nno")));
    let hops = "Connection: X-Hop, Upgrade\r\nX-Hop: 1\r\nUpgrade: h2c\r\nProxy-Connection: close\r\nTE: trailers\r\n";
    let mut stream = proxy.send(&get_with(&site.url("/"), &format!("Cookie: c\r\n{hops}"))).await;
    assert_eq!(read_head(&mut stream).await, format!("{passed}\r\n"));
    let mut sent: Vec<_> = site.requests().pop().unwrap().headers.into_keys().collect();
    sent.sort();
    assert_eq!(sent, ["cookie", "host", "user-agent"]);

    site.serve_at("/", Reply::new(407, ""));
    refusal(&proxy.get(&site.url("/")).await, 502, "http_protocol_error");
}

#[tokio::test]
async fn redirects_and_coded_bodies_go_back_to_the_client_as_they_are() {
    let (proxy, site) = (Proxy::start(&[]).await, Site::new(RULES));
    site.serve_at("/moved", Reply::redirect("/cart"));
    site.serve_at("/packed", Reply::ok(gzip("hello")).header("Content-Encoding", "gzip"));
    assert_eq!(proxy.get(&site.url("/moved")).await.headers["location"], "/cart");
    assert_eq!(proxy.get(&site.url("/packed")).await.bytes, gzip("hello"));
    assert_eq!(visited_paths(&site), ["/moved", "/packed"]);
}

#[tokio::test]
async fn a_body_may_end_with_its_connection_but_one_cut_short_never_looks_whole() {
    let (proxy, site) = (Proxy::start(&[]).await, Site::new(""));
    site.serve_at("/old", Reply::raw("HTTP/1.0 200 OK\r\n\r\nall"));
    assert_eq!(proxy.get(&site.url("/old")).await.text(), "all");
    for cut in ["Content-Length: 9\r\n\r\npart", "Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n"] {
        site.serve_at("/cut", Reply::raw(format!("HTTP/1.1 200 OK\r\n{cut}")));
        let whole = async { proxy.client("OwlBot:x").get(site.url("/cut")).send().await?.bytes().await };
        assert!(whole.await.is_err(), "{cut}");
    }
}

#[tokio::test]
async fn a_request_that_meets_a_closing_connection_is_repeated_under_a_new_permit() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            tokio::spawn(async move {
                read_head(&mut stream).await;
                stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").await.unwrap();
                read_head(&mut stream).await;
            });
        }
    });
    let proxy = Proxy::start(&[]).await;
    assert_eq!(proxy.get(&url).await.status, 200);
    assert_eq!(proxy.get(&url).await.status, 200);
    assert_eq!(proxy.service.metric("decisions_total{verdict=\"allow\"").await, 3);
}

async fn echo_after_upgrade(request: hyper::Request<Incoming>) -> HttpReply {
    if request.uri().path() != "/socket" {
        return echo(request).await;
    }
    tokio::spawn(async {
        let (mut from, mut to) = tokio::io::split(TokioIo::new(hyper::upgrade::on(request).await.unwrap()));
        tokio::io::copy(&mut from, &mut to).await
    });
    let reply = hyper::Response::builder().status(101).header("connection", "upgrade").header("upgrade", "websocket");
    reply.body(Default::default()).unwrap()
}

#[tokio::test]
async fn a_websocket_is_judged_and_holds_its_permit_only_for_the_handshake() {
    async fn talk(proxy: &Proxy, site: &HttpSite, mut stream: impl AsyncRead + AsyncWrite + Unpin) {
        let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n";
        stream.write_all(get_with("/socket", upgrade).as_bytes()).await.unwrap();
        assert!(read_head(&mut stream).await.starts_with("HTTP/1.1 101"));
        assert_eq!(proxy.get(&site.url("/page")).await.status, 200);
        stream.write_u32(42).await.unwrap();
        assert_eq!(stream.read_u32().await.unwrap(), 42);

        let mut denied = proxy.send(&get_with(&site.url("/cart"), upgrade)).await;
        assert!(read_head(&mut denied).await.starts_with("HTTP/1.1 403"));
        refusal(&proxy.get(&site.url("/socket")).await, 502, "http_protocol_error");
    }
    let proxy = Proxy::start(&[]).await;
    let plain = HttpSite::new(Protocol::Http, echo_after_upgrade);
    talk(&proxy, &plain, proxy.tunnel(&plain.url("/")).await).await;
    let secure = HttpSite::new(Protocol::Https, echo_after_upgrade);
    talk(&proxy, &secure, proxy.tls_tunnel(&secure.url("/")).await).await;
}

#[tokio::test]
async fn requests_go_out_through_the_upstream_proxy_with_its_credentials() {
    let secret = "s".repeat(16);
    let upstream = Proxy::start(&[("api_keys", &format!("chain:crawler:{secret}"))]).await;
    let roots = upstream.service.database.folder.path().join("upstream.pem");
    std::fs::write(&roots, &upstream.certificate_pem).unwrap();
    let chain = format!("http://Outer:{secret}@{}", upstream.address);
    let proxy = Proxy::start(&[("proxy", &chain), ("ca_file", roots.to_str().unwrap())]).await;
    for protocol in [Protocol::Http, Protocol::Https] {
        let seen = proxy.get(&HttpSite::new(protocol, echo).url("/page")).await.json();
        assert!(seen["target"] == "/page" && seen["headers"].get("proxy-authorization").is_none(), "{seen}");
    }
    let metrics = upstream.service.request(reqwest::Method::GET, "/metrics").bearer_auth(&secret);
    assert!(Answer::to(metrics).await.text().contains("robotsd_proxy_requests_total{outcome=\"forwarded\"} 4"));
}

#[tokio::test]
async fn sigterm_lets_a_download_finish_defers_those_that_wait_and_releases_the_permit() {
    let gate = Arc::new(tokio::sync::Notify::new());
    let arrivals = Arc::new(AtomicUsize::new(0));
    let (opened, counted) = (gate.clone(), arrivals.clone());
    let site = HttpSite::new(Protocol::Https, move |request| {
        let (opened, counted) = (opened.clone(), counted.clone());
        async move {
            if request.uri().path() == "/slow" {
                counted.fetch_add(1, Ordering::Relaxed);
                opened.notified().await;
            }
            echo(request).await
        }
    });
    let mut proxy = Proxy::start(&[("proxy_wait", "5m")]).await;
    let download = tokio::spawn(Answer::to(proxy.client("OwlBot:x").get(site.url("/slow"))));
    eventually("the request arrives", async || arrivals.load(Ordering::Relaxed) == 1).await;
    let waiting = tokio::spawn(Answer::to(proxy.client("OwlBot:x").get(site.url("/next"))));
    eventually("another waits", async || proxy.service.metric("proxy_waiting").await == 1).await;

    proxy.service.signal("TERM");
    assert!(waiting.await.unwrap().headers.contains_key("retry-after"));
    gate.notify_one();
    assert_eq!(download.await.unwrap().status, 200);
    assert!(proxy.service.exit().await.success());
    proxy.service.restart().await;
    assert_has!(proxy.service.permit(&site.url("/")).await, {"verdict": "allow"});
}
