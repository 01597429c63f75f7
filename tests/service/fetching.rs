//! From what a site answers to the decision and the record.

use std::io::Write;
use std::sync::Arc;

use serde_json::json;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;

use crate::assert_has;
use crate::support::*;

fn zlib() -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(RULES.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// One uncompressed meta-block and an empty last one (RFC 7932 9.2).
fn brotli() -> Vec<u8> {
    let header = ((RULES.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes();
    [&header[..3], RULES.as_bytes(), &[3]].concat()
}

/// The same behind a header that the standard forbids, and that could ask for a window of a gigabyte.
fn large_window_brotli() -> Vec<u8> {
    let header = (0x11 | 20 << 8 | (RULES.len() as u64 - 1) << 17 | 1 << 33).to_le_bytes();
    [&header[..5], RULES.as_bytes(), &[3]].concat()
}

#[tokio::test]
async fn an_empty_file_may_name_a_coding_and_headers_may_be_untidy() {
    let replies = [
        Reply::ok("").header("Content-Encoding", "gzip"),
        Reply::raw("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
        Reply::ok("").header("X-Folded", "one\r\n two"),
        Reply::ok("").header("X-Spaced ", "one"),
    ];
    let urls = replies.map(|reply| Site::new(reply).url("/cart"));
    assert_has!(
        json!(Service::start(&[]).await.check_all(&urls).await),
        vec![json!({"reason": "no_matching_rule"}); 4]
    );
}

#[tokio::test]
async fn every_member_and_layer_of_an_encoded_body_is_read() {
    let coded = |body: Vec<u8>, coding| Reply::ok(body).header("Content-Encoding", coding);
    let replies = [
        coded([gzip(&RULES.as_bytes()[..14]), gzip(&RULES.as_bytes()[14..])].concat(), "X-Gzip"),
        coded(gzip(zlib()), "deflate").header("Content-Encoding", "gzip"),
        coded(brotli(), "br"),
        coded(RULES.into(), "UTF-8"),
        Reply::raw(&format!(
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked, chunked\r\n\r\n{:x}\r\n{RULES}\r\n0\r\n\r\n",
            RULES.len()
        )),
    ];
    let urls = replies.map(|reply| Site::new(reply).url("/cart"));
    assert_has!(json!(Service::start(&[]).await.check_all(&urls).await), vec![json!({"reason": "rule"}); 5]);
}

#[tokio::test]
async fn a_decision_cites_its_rule_and_a_record_of_the_exact_bytes() {
    let body = b"# \x00\xff\nUser-agent: *\nCrawl-delay: 2\nDisallow: /cart\n";
    let site = Site::new(Reply::ok(body).header("Content-Type", "image/png").header("Set-Cookie", "a=b"));
    let service = Service::start(&[("user_agent", "Fleet/2")]).await;
    let decision = service.check(&site.url("/a/../cart#top")).await;
    let id = &decision["fetch_id"];
    assert_eq!(
        decision,
        json!({"url": site.url("/cart"), "agent": "owlbot", "verdict": "deny", "allowed": false, "reason": "rule",
               "rule": {"line": 4, "directive": "disallow", "pattern": "/cart"}, "crawl_delay_ms": 2000, "fetch_id": id})
    );
    let record = service.get(&format!("/v1/fetches/{id}"), &[]).await.json();
    assert_has!(record, {"origin": site.origin, "outcome": "fetched", "status": 200, "address": "127.0.0.1", "user_agent": "Fleet/2"});
    assert_eq!(record["headers"], json!({"content-type": "image/png"}));
    assert_eq!(service.get(&format!("/v1/fetches/{id}/body"), &[]).await.bytes, body);
    assert_eq!(site.requests()[0].headers["user-agent"], "Fleet/2");
}

#[tokio::test]
async fn a_definite_lack_of_a_file_allows_and_its_page_is_not_kept() {
    let service = Service::start(&[]).await;
    for status in [400, 401, 403, 404, 451] {
        let decision = service.check(&Site::new(Reply::new(status, RULES)).url("/cart")).await;
        assert_has!(decision, {"verdict": "allow", "reason": "no_robots_file"});
        service.get(&format!("/v1/fetches/{}/body", decision["fetch_id"]), &[]).await.is_problem(404, "no file");
    }
    assert_has!(service.check(&Site::new(Reply::new(204, "")).url("/")).await, {"reason": "no_matching_rule"});
}

#[tokio::test]
async fn an_operator_can_take_a_403_as_a_ban() {
    let service = Service::start(&[("forbidden", "deny")]).await;
    assert_has!(service.check(&Site::new(Reply::new(403, "")).url("/")).await, {"verdict": "deny", "reason": "forbidden"});
    assert_has!(service.check(&Site::new(Reply::new(404, "")).url("/")).await, {"verdict": "allow"});
}

#[tokio::test]
async fn anything_short_of_a_definite_answer_defers_with_its_cause() {
    let (packed, zlib, zstd) = (gzip(RULES.as_bytes()), zlib(), zstd::encode_all(RULES.as_bytes(), 1).unwrap());
    let statuses = [202, 206, 300, 304, 407, 408, 425, 429, 500, 503].map(|status| (Reply::new(status, ""), "status"));
    let cases = statuses.into_iter().chain([
        (Reply::new(403, "").header("Proxy-Status", "gw; error=http_request_denied"), "status"),
        (Reply::ok("<p>One moment").header("cf-mitigated", "challenge"), "challenge"),
        (Reply::redirect("/robots.txt"), "redirects"),
        (Reply::redirect("ftp://files.localhost/robots.txt"), "redirects"),
        (Reply::new(301, ""), "redirects"),
        (Reply::raw("HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\nUser-agent: *\n"), "body"),
        (Reply::raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n#\r\n"), "body"),
        (Reply::ok(&packed[..packed.len() - 12]).header("Content-Encoding", "gzip"), "body"),
        (Reply::ok(&packed).header("Content-Encoding", "compress"), "body"),
        (Reply::ok([&packed[..], &packed[..20]].concat()).header("Content-Encoding", "gzip"), "body"),
        (Reply::ok(&zlib[..zlib.len() - 12]).header("Content-Encoding", "deflate"), "body"),
        (Reply::ok(&zstd[..zstd.len() - 12]).header("Content-Encoding", "zstd"), "body"),
        (Reply::ok(&brotli()[..20]).header("Content-Encoding", "br"), "body"),
        (Reply::redirect("/elsewhere").header("cf-mitigated", "challenge"), "challenge"),
        (Reply::ok(gzip(&packed)).header("Content-Encoding", "gzip"), "body"),
        (Reply::ok(&zlib), "body"),
        (Reply::ok(&zstd), "body"),
        (Reply::ok("1\r\n#\r\n0\r\n\r\n").header("Content-Encoding", "chunked"), "body"),
        (Reply::ok(large_window_brotli()).header("Content-Encoding", "br"), "body"),
        (Reply::raw("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n"), "body"),
        (Reply::raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked, identity\r\n\r\n1\r\n#\r\n0\r\n\r\n"), "body"),
        (Reply::new(403, "").header("cf-mitigated", "challenge").header("cf-mitigated", "challenge"), "challenge"),
        (Reply::new(403, "").header("Proxy-Status", "gw; error=dns_error; details=\"é\""), "status"),
        (Reply::raw(""), "connect"),
        (Reply::raw("220 mail ready\r\n"), "body"),
        (Reply::endless("HTTP/1.1 200 OK\r\nX: ", [b'a'; 60_000], 0), "body"),
        (Reply::endless("HTTP/1.1 200 OK\r\n\r\n", "#", 50), "timeout"),
        (Reply::ok("").after(60_000), "timeout"),
    ]);
    let (urls, causes): (Vec<_>, Vec<_>) = cases.map(|(reply, cause)| (Site::new(reply).url("/"), cause)).unzip();
    let service = Service::start(&[("fetch_timeout", "3s")]).await;
    let decisions = service.results("/v1/check", json!({"urls": urls, "wait_ms": 30_000})).await;
    for (at, cause) in causes.into_iter().enumerate() {
        assert_has!(json!([at, decisions[at]]), [at, {"verdict": "defer", "allowed": false, "reason": "unreachable", "cause": cause}]);
        assert!(decisions[at]["failing_since"].is_string() && decisions[at]["retry_after_ms"].as_i64() > Some(0));
    }
}

#[tokio::test]
async fn redirects_are_recorded_and_count_only_for_the_origin_asked() {
    let other = Site::new("");
    other.serve_at("/shared", RULES);
    let site = Site::new(Reply::redirect(&other.url("/shared").replace("://", "://user:hunter2@")));
    let service = Service::start(&[]).await;
    assert_has!(service.check(&site.url("/cart").replace("://", "://me:hunter2@")).await, {"url": site.url("/cart"), "verdict": "deny"});
    assert_has!(service.check(&other.url("/cart")).await, {"verdict": "allow"});
    assert_has!(service.records(&site.origin).await, [{"redirects": [{"status": 302, "url": other.url("/shared")}]}]);
    let sent = [site.requests(), other.requests()].concat();
    assert!(
        sent.iter()
            .all(|request| !request.headers.contains_key("authorization") && !request.headers.contains_key("referer"))
    );
}

#[tokio::test]
async fn ten_redirects_are_followed_and_eleven_are_not() {
    let site = Site::new("");
    site.serve_at("/0", RULES)
        .behave("/robots.txt", |request| Reply::redirect(&format!("/{}", Site::host_number(request) - 1)));
    for hop in 1..11 {
        site.serve_at(&format!("/{hop}"), Reply::redirect(&format!("/{}", hop - 1)));
    }
    let decisions =
        Service::start(&[]).await.check_all(&[site.other_host(10, "/cart"), site.other_host(11, "/cart")]).await;
    assert_has!(json!(decisions), [{"reason": "rule"}, {"cause": "redirects"}]);
}

#[tokio::test]
async fn a_body_is_cut_after_decompression() {
    let huge = [RULES.as_bytes(), &vec![b'#'; 30 << 20]].concat();
    let service = Service::start(&[]).await;
    for reply in [
        Reply::ok(gzip(&huge)).header("Content-Encoding", "gzip"),
        Reply::ok(zstd::encode_all(&huge[..], 1).unwrap()).header("Content-Encoding", "zstd"),
        Reply::endless(&format!("HTTP/1.1 200 OK\r\n\r\n{RULES}"), [b'#'; 1 << 16], 0),
    ] {
        let decision = service.check(&Site::new(reply).url("/cart")).await;
        assert_has!(decision, {"verdict": "deny", "truncated": true});
        assert_eq!(service.get(&format!("/v1/fetches/{}/body", decision["fetch_id"]), &[]).await.bytes.len(), 2 << 20);
    }
}

#[tokio::test]
async fn https_needs_a_trusted_certificate_for_the_right_name() {
    let tls_site = || {
        let made = rcgen::generate_simple_self_signed(["secure.localhost".into()]).unwrap();
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], made.signing_key.into());
        (Site::at("127.0.0.1", Some(Arc::new(config.unwrap()).into())).serve(RULES).port, made.cert.pem())
    };
    let ((trusted, certificate), (untrusted, _)) = (tls_site(), tls_site());
    let roots = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&roots, certificate).unwrap();
    let service = Service::start(&[("ca_file", roots.path().to_str().unwrap())]).await;
    let urls = [("secure", trusted), ("other", trusted), ("secure", untrusted)]
        .map(|(name, port)| format!("https://{name}.localhost:{port}/cart"));
    assert_has!(json!(service.check_all(&urls).await), [{"reason": "rule"}, {"cause": "tls"}, {"cause": "tls"}]);
}
