use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{echo, get_with, refusal, visited_paths, visits};
use crate::assert_has;
use crate::support::{Answer, Database, Flow, HttpSite, Protocol, Proxy, Relay, Reply, Site, eventually, read_head};

const OPEN_ENDED: &str = "HTTP/1.1 200 OK\r\n\r\n";

async fn becomes_free(proxy: &Proxy, url: &str) {
    eventually("the host is free", async || proxy.service.permit(url).await["allowed"] == true).await;
}

#[tokio::test]
async fn a_client_that_leaves_frees_its_permit_or_never_gets_one() {
    let (proxy, site) = (Proxy::start(&[("proxy_timeout", "1h"), ("proxy_wait", "5m")]).await, Site::new(""));
    site.serve_at("/silent", Reply::ok("").after(600_000))
        .serve_at("/endless", Reply::endless(OPEN_ENDED, "x", 600_000));
    for (path, count) in [("/silent", 1), ("/endless", 3)] {
        let holder = proxy.send(&get_with(&site.url(path), "")).await;
        eventually("the request arrives", async || visits(&site).len() == count).await;
        let waiter = proxy.send(&get_with(&site.url("/never"), "")).await;
        eventually("another waits", async || proxy.service.metric("proxy_waiting").await == 1).await;
        drop(waiter);
        eventually("it has left", async || proxy.service.metric("proxy_waiting").await == 0).await;
        drop(holder);
        assert_eq!(proxy.get(&site.url("/after")).await.status, 404);
    }
    assert_eq!(visited_paths(&site), ["/silent", "/after", "/endless", "/after"]);
}

#[tokio::test]
async fn a_client_that_leaves_behind_an_unread_body_leaves_the_queue() {
    let (proxy, site) = (Proxy::start(&[("proxy_timeout", "1h"), ("proxy_wait", "5m")]).await, Site::new(""));
    site.serve_at("/silent", Reply::ok("").after(600_000));
    let holder = proxy.send(&get_with(&site.url("/silent"), "")).await;
    eventually("the request arrives", async || visits(&site).len() == 1).await;
    let head = get_with(&site.url("/never"), "Content-Length: 40000\r\n").replacen("GET", "POST", 1);
    for mut waiter in [proxy.send("").await, proxy.tunnel(&site.origin).await] {
        waiter.write_all(format!("{head}{}", "x".repeat(40_000)).as_bytes()).await.unwrap();
        eventually("it waits", async || proxy.service.metric("proxy_waiting").await == 1).await;
        drop(waiter);
        eventually("it has left", async || proxy.service.metric("proxy_waiting").await == 0).await;
    }
    drop(holder);
    assert_eq!(proxy.get(&site.url("/after")).await.status, 404);
    assert_eq!(visited_paths(&site), ["/silent", "/after"]);
}

#[tokio::test]
async fn an_upstream_proxy_that_is_down_pauses_no_site() {
    let mut upstream = Proxy::start(&[]).await;
    let proxy = Proxy::start(&[("proxy", &format!("http://Outer:x@{}", upstream.address))]).await;
    let site = Site::new("");
    proxy.service.check_all(&[site.url("/")]).await;
    upstream.service.signal("TERM");
    upstream.service.exit().await;
    let pace = async || proxy.service.get("/v1/pace", &[("host", &site.host)]).await.json();
    for _ in 0..4 {
        refusal(&proxy.get(&site.url("/")).await, 502, "connection_refused");
        eventually("the release", async || pace().await["holder"].is_null()).await;
        assert!(pace().await["paused_until"].is_null());
    }
}

#[tokio::test]
async fn large_pages_that_clients_do_not_read_are_bounded_and_hold_up_no_small_one() {
    let (proxy, site) = (Proxy::start(&[("proxy_timeout", "1h"), ("proxy_wait", "3s")]).await, Site::new(""));
    site.serve_at("/large", Reply::ok("x".repeat(1 << 20))).serve_at("/small", "<p>text");
    let credentials = format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode("OwlBot+search:x"));
    let mut idle_clients = Vec::new();
    for _ in 0..64 {
        let mut client = proxy.send(&get_with(&site.url("/large"), &credentials)).await;
        assert!(read_head(&mut client).await.starts_with("HTTP/1.1 200"));
        idle_clients.push(client);
    }
    let get = async |path: &str| Answer::to(proxy.client("OwlBot+search:x").get(site.url(path))).await;
    assert_has!(refusal(&get("/large").await, 503, ""), {"reason": "overloaded"});
    assert_eq!(get("/small").await.text(), "<p>text");
    idle_clients.pop();
    assert_eq!(get("/large").await.bytes.len(), 1 << 20);
}

#[tokio::test]
async fn a_site_that_stalls_is_cut() {
    let (proxy, site) = (Proxy::start(&[("proxy_timeout", "1s")]).await, Site::new(""));
    site.serve_at("/", Reply::endless("HTTP/1.1 200 OK\r\nX: ", "x", 100));
    refusal(&proxy.get(&site.url("/")).await, 504, "http_response_timeout");
    site.serve_at("/", Reply::endless(OPEN_ENDED, "x", 600_000));
    assert!(proxy.client("OwlBot:x").get(site.url("/")).send().await.unwrap().bytes().await.is_err());
    site.serve_at("/", Reply::endless("HTTP/1.1 200 OK\r\nX: ", "x".repeat(100_000), 1));
    refusal(&proxy.get(&site.url("/")).await, 502, "http_protocol_error");
}

#[tokio::test]
async fn a_client_that_stalls_is_cut_at_every_stage() {
    let proxy = Proxy::start(&[("proxy_timeout", "1s")]).await;
    let (site, upload_site) = (Site::new(""), HttpSite::new(Protocol::Http, echo));
    site.serve_at("/", Reply::endless(OPEN_ENDED, "x".repeat(100_000), 1));
    let mut in_handshake = proxy.tunnel(&site.origin).await;
    in_handshake.write_all(&[0x16, 3, 1]).await.unwrap();
    let mut clients = [
        proxy.send("GET http://").await,
        proxy.tunnel(&site.origin).await,
        in_handshake,
        proxy.send(&get_with(&upload_site.url("/"), "Content-Length: 9\r\n")).await,
        proxy.send(&get_with(&site.url("/"), "")).await,
    ];
    assert!(read_head(&mut clients[4]).await.starts_with("HTTP/1.1 200"));
    eventually("all are cut", async || proxy.service.metric("proxy_connections").await == 0).await;
    becomes_free(&proxy, &site.url("/")).await;
    becomes_free(&proxy, &upload_site.url("/")).await;
}

#[tokio::test]
async fn a_download_that_keeps_moving_outlasts_the_timeout_and_has_its_lease_renewed() {
    let (proxy, site) = (Proxy::start(&[("proxy_timeout", "2s")]).await, Site::new(""));
    site.serve_at("/", Reply::endless("HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n", "x", 100));
    let mut stream = proxy.send(&get_with(&site.url("/"), "")).await;
    read_head(&mut stream).await;
    stream.read_exact(&mut [0; 30]).await.unwrap();
    assert_has!(proxy.service.permit(&site.url("/")).await, {"reason": "paced"});
    let lease_end =
        async || proxy.service.get("/v1/pace", &[("host", &site.host)]).await.json()["holder"]["ends_at"].take();
    let first = lease_end().await;
    eventually("a renewal", async || lease_end().await.as_str().unwrap() > first.as_str().unwrap()).await;
}

#[tokio::test]
async fn a_site_that_keeps_giving_no_answer_is_paused() {
    let (proxy, site) = (Proxy::start(&[]).await, Site::new(""));
    site.serve_at("/", Reply::raw(""));
    for _ in 0..3 {
        refusal(&proxy.get(&site.url("/")).await, 502, "connection_terminated");
    }
    eventually("a pause", async || {
        proxy.service.get("/v1/pace", &[("host", &site.host)]).await.json()["paused_until"].is_string()
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn without_the_database_nothing_is_forwarded_and_no_release_is_lost() {
    let database = Database::postgres().await;
    let relay = Relay::to(database.url.port().unwrap()).await;
    let url = database.url_via(relay.port);
    let proxy = Proxy::on(database, &[("database_url", &url), ("proxy_wait", "1s")]).await;
    let (idle, busy) = (Site::new(""), Site::new(""));
    busy.serve_at("/", Reply::endless("HTTP/1.1 429 Stop\r\nRetry-After: 900\r\n\r\n", "x", 100));
    proxy.service.check_all(&[idle.url("/"), busy.url("/")]).await;
    let mut holder = proxy.send(&get_with(&busy.url("/"), "")).await;
    read_head(&mut holder).await;

    relay.set(Flow::Cut);
    drop(holder);
    assert_has!(refusal(&proxy.get(&idle.url("/")).await, 503, ""), {"reason": "store_unavailable"});
    assert!(visits(&idle).is_empty());
    relay.set(Flow::Open);
    eventually("the 429 counts", async || proxy.service.permit(&busy.url("/")).await["paused_until"].is_string()).await;
}
