//! How long Chromium takes to load a page with 30 subresources, under the default settings.

use tokio::process::Command;

use crate::support::{HttpSite, Protocol, Proxy, sleep};

const LOADS: usize = 15;

/// It waits this long before each answer, as a stand-in for the network.
fn site(protocol: Protocol, latency_ms: u64) -> HttpSite {
    HttpSite::new(protocol, move |request| async move {
        if latency_ms > 0 {
            sleep(latency_ms).await;
        }
        let path = request.uri().path();
        let scripts: String = (0..30).map(|number| format!("<script defer src=/{number}.js></script>")).collect();
        let mut reply = HttpSite::reply(match path {
            "/" => format!("<!doctype html>{scripts}"),
            _ if path.ends_with(".js") => {
                format!("window.loaded = (window.loaded ?? 0) + 1; // {}", "x".repeat(20_000))
            }
            _ => String::new(),
        });
        let content_type = if path == "/" { "text/html" } else { "text/javascript" };
        reply.headers_mut().insert("content-type", content_type.parse().unwrap());
        reply
    })
}

pub async fn run() {
    let root = env!("CARGO_MANIFEST_DIR");
    for (protocol, latency_ms) in [(Protocol::Https, 0), (Protocol::Https, 20), (Protocol::Http2, 20)] {
        let proxy = Proxy::start(&[("default_delay", "1s")]).await;
        proxy.deny_browser_maker("").await;
        let site = site(protocol, latency_ms);
        let urls: Vec<String> = (0..LOADS).map(|host| site.url_of(host, "/")).collect();
        proxy.service.check_all(&urls).await;
        let mut node = Command::new("node");
        node.arg(format!("{root}/benches/proxy/browser.cjs")).arg(&proxy.address).args(urls);
        let output = node.env("NODE_PATH", format!("{root}/tests/console/node_modules")).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let times = String::from_utf8(output.stdout).unwrap();
        println!("30 subresources over {protocol:?}, each answer {latency_ms} ms late: {}", times.trim());
    }
}
