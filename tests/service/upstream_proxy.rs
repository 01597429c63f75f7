//! Fetches through a real proxy, whose own refusals must not count as the site's.

use std::process::Stdio;

use serde_json::Value;
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, Command};

use crate::assert_has;
use crate::support::*;

struct Tinyproxy {
    port: u16,
    _process: Child,
    _folder: TempDir,
}

impl Tinyproxy {
    async fn start(settings: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap().port();
        let folder = TempDir::new().unwrap();
        let config = folder.path().join("tinyproxy.conf");
        std::fs::write(&config, format!("Listen 127.0.0.1\nPort {port}\n{settings}\n")).unwrap();
        let mut command = Command::new("tinyproxy");
        let process = command.arg("-d").arg("-c").arg(config).stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        eventually("tinyproxy listens", async || TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;
        Self { port, _process: process, _folder: folder }
    }

    async fn service(&self, credentials: &str) -> Service {
        Service::start(&[("proxy", &format!("http://{credentials}127.0.0.1:{}", self.port))]).await
    }
}

/// The proxy resolves names itself, so sites go by their address.
fn cart(scheme: &str, site: &Site) -> String {
    format!("{scheme}://127.0.0.1:{}/cart", site.port)
}

#[track_caller]
fn assert_blames_proxy(decision: &Value, words: &str) {
    assert_has!(*decision, {"verdict": "defer", "reason": "unreachable"});
    assert!(decision["detail"].as_str().unwrap().contains(words), "{decision}");
}

#[tokio::test]
#[ignore = "needs tinyproxy"]
async fn the_sites_file_or_404_counts_through_a_proxy_and_a_plain_403_does_not() {
    let proxy = Tinyproxy::start("BasicAuth fleet right").await;
    let service = proxy.service("fleet:right@").await;
    let check = async |reply: Reply| service.check(&cart("http", &Site::new(reply))).await;
    assert_has!(check(RULES.into()).await, {"reason": "rule"});
    assert_has!(check(Reply::new(404, "")).await, {"reason": "no_robots_file"});
    assert_blames_proxy(&check(Reply::new(403, "")).await, "not believed");
}

#[tokio::test]
#[ignore = "needs tinyproxy"]
async fn a_proxy_that_refuses_us_opens_no_site() {
    let site = Site::new(RULES);
    for (settings, credentials) in
        [("BasicAuth fleet right", "fleet:wrong@"), ("BasicAuth fleet right", ""), ("Deny 127.0.0.1", "")]
    {
        let proxy = Tinyproxy::start(settings).await;
        let service = proxy.service(credentials).await;
        assert_blames_proxy(&service.check(&cart("http", &site)).await, "proxy");
        assert_blames_proxy(&service.check(&cart("https", &site)).await, "ROBOTSD_PROXY");
    }
    assert_eq!(site.hits(), 0);
}
