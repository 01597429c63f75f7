//! A body counts only if all of it arrived and could be decoded.

use std::io::Write;

use serde_json::json;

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
async fn an_empty_file_may_name_a_coding() {
    let replies = [
        Reply::ok("").header("Content-Encoding", "gzip"),
        Reply::raw("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
    ];
    let urls = replies.map(|reply| Site::new(reply).url("/cart"));
    assert_has!(
        json!(Service::start(&[]).await.check_all(&urls).await),
        vec![json!({"reason": "no_matching_rule"}); 2]
    );
}

#[tokio::test]
async fn every_member_and_layer_of_an_encoded_body_is_read() {
    let coded = |body: Vec<u8>, coding| Reply::ok(body).header("Content-Encoding", coding);
    let replies = [
        coded([gzip(&RULES.as_bytes()[..14]), gzip(&RULES.as_bytes()[14..])].concat(), "X-Gzip"),
        coded(gzip(zlib()), "deflate").header("Content-Encoding", "gzip"),
        coded(brotli(), "br"),
        coded([gzip(RULES), b"\r\n".to_vec()].concat(), "gzip"),
        coded([gzip(RULES), b"<!-- served from the page cache -->".to_vec()].concat(), "gzip"),
        coded([zlib(), b"\n".to_vec()].concat(), "deflate"),
        coded(gzip(["#\n".repeat(100_000), RULES.into()].concat()), "gzip"),
        coded(RULES.into(), "UTF-8"),
        Reply::raw(format!(
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked, chunked\r\n\r\n{:x}\r\n{RULES}\r\n0\r\n\r\n",
            RULES.len()
        )),
    ];
    let urls = replies.map(|reply| Site::new(reply).url("/cart"));
    assert_has!(json!(Service::start(&[]).await.check_all(&urls).await), vec![json!({"reason": "rule"}); 9]);
}

#[tokio::test]
async fn a_body_that_is_cut_short_or_not_decodable_defers() {
    let packed = gzip(RULES);
    let zlib = zlib();
    let zstd = zstd::encode_all(RULES.as_bytes(), 1).unwrap();
    let replies = [
        Reply::raw("HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\nUser-agent: *\n"),
        Reply::raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n#\r\n"),
        Reply::ok(&packed[..packed.len() - 12]).header("Content-Encoding", "gzip"),
        Reply::ok(&packed).header("Content-Encoding", "compress"),
        Reply::ok([&packed[..], &packed[..20]].concat()).header("Content-Encoding", "gzip"),
        Reply::ok(&zlib[..zlib.len() - 12]).header("Content-Encoding", "deflate"),
        Reply::ok(&zstd[..zstd.len() - 12]).header("Content-Encoding", "zstd"),
        Reply::ok(&brotli()[..20]).header("Content-Encoding", "br"),
        Reply::ok(gzip(&packed)).header("Content-Encoding", "gzip"),
        Reply::ok(&zlib),
        Reply::ok(&zstd),
        Reply::ok("1\r\n#\r\n0\r\n\r\n").header("Content-Encoding", "chunked"),
        Reply::ok(large_window_brotli()).header("Content-Encoding", "br"),
        Reply::raw("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n"),
        Reply::raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked, identity\r\n\r\n1\r\n#\r\n0\r\n\r\n"),
        Reply::ok([&packed[..], &packed[..1]].concat()).header("Content-Encoding", "gzip"),
    ];
    let urls = replies.map(|reply| Site::new(reply).url("/"));
    for (at, decision) in Service::start(&[]).await.check_all(&urls).await.iter().enumerate() {
        assert_has!(json!([at, decision]), [at, {"verdict": "defer", "cause": "body"}]);
    }
}

#[tokio::test]
async fn a_200_with_a_range_counts_only_if_the_range_is_the_whole_file() {
    let service = Service::start(&[]).await;
    let check = async |body: &str, range: &str| {
        service.check(&Site::new(Reply::ok(body).header("Content-Range", range)).url("/cart")).await
    };
    let whole = format!("bytes 0-{}/{}", RULES.len() - 1, RULES.len());
    assert_has!(check(RULES, &whole).await, {"reason": "rule"});
    for range in ["bytes 0-13/30", "bytes 16-29/30", "bytes 0-13/*", &whole] {
        let decision = check(&RULES[..14], range).await;
        assert_has!(decision, {"verdict": "defer", "cause": "body"});
        assert!(decision["detail"].as_str().unwrap().contains("Content-Range"));
    }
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
async fn a_label_that_is_no_coding_and_deflate_without_its_wrapper_are_read() {
    let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, RULES.as_bytes()).unwrap();
    let raw = encoder.finish().unwrap();
    let service = Service::start(&[]).await;
    let coded = |body: &[u8], label| Site::new(Reply::ok(body).header("Content-Encoding", label));
    for label in ["aws-chunked", "binary", "utf8", "ISO-8859-1"] {
        assert_has!(service.check(&coded(RULES.as_bytes(), label).url("/cart")).await, {"reason": "rule"});
    }
    assert_has!(service.check(&coded(&raw, "deflate").url("/cart")).await, {"reason": "rule"});
    for body in [&raw[..raw.len() - 4], RULES.as_bytes()] {
        assert_has!(service.check(&coded(body, "deflate").url("/cart")).await, {"verdict": "defer", "cause": "body"});
    }
}
