//! Runs the recipes of docs/proxy.md with real clients, as printed and under `robotsd run`. `.ci/proxy` installs them.

#[path = "../support/mod.rs"]
mod support;

use std::path::Path;

use support::{HttpSite, Proxy, Reply, Site};
use tokio::process::Command;

const MANUAL: &str = include_str!("../../docs/proxy.md");
const SECRET: &str = "0123456789abcdef";

/// The code blocks between a heading and the next.
fn blocks_under(heading: &str) -> Vec<&'static str> {
    let section = MANUAL.split(&format!("# {heading}\n")).nth(1).unwrap().split("\n##").next().unwrap();
    section.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1).collect()
}

async fn start_proxy() -> Proxy {
    let proxy = Proxy::start(&[("api_keys", &format!("fleet:admin:{SECRET}"))]).await;
    proxy.deny_browser_maker(SECRET).await;
    proxy
}

/// What `script` prints, run beside the recipe's files with the manual's addresses replaced.
async fn output_of(script: &str, files: &[&str], proxy: &Proxy, url: &str) -> String {
    let filled = |text: &str| {
        let text = text.replace("https://example.com/", url).replace("127.0.0.1:9310", &proxy.address);
        text.replace("http://127.0.0.1:9309", &proxy.service.url)
    };
    let folder = tempfile::tempdir().unwrap();
    for file in files {
        let name = file.lines().next().unwrap().rsplit(' ').next().unwrap();
        std::fs::write(folder.path().join(name), filled(file)).unwrap();
    }
    let binaries = Path::new(env!("CARGO_BIN_EXE_robotsd")).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-ec", &filled(script)]).current_dir(&folder).env_remove("no_proxy").env_remove("NO_PROXY");
    shell.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
    let output = shell.env("ROBOTSD_URL", &proxy.service.url).env("ROBOTSD_API_KEY", SECRET).output().await.unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}

/// The client follows a redirect to an allowed page, and is refused one to a page that only ExampleBot may not have.
async fn assert_obeys(script: &str, files: &[&str], is_secure: bool) {
    let proxy = start_proxy().await;
    let site = Site::at("127.0.0.1", is_secure.then(|| HttpSite::tls(false)));
    site.serve("User-agent: ExampleBot\nDisallow: /private\n")
        .serve_at("/page", "welcome")
        .serve_at("/private", "secret");
    site.serve_at("/good", Reply::redirect("/page")).serve_at("/bad", Reply::redirect("/private"));
    let origin = site.origin.replace(&site.host, "n0.site.localhost");

    let allowed = output_of(script, files, &proxy, &format!("{origin}/good")).await;
    assert!(allowed.contains("welcome"), "{script}\n{allowed}");
    let refused = output_of(script, files, &proxy, &format!("{origin}/bad")).await;
    assert!(refused.contains("Forbidden"), "{script}\n{refused}");
    let paths: Vec<String> = site.requests().into_iter().map(|request| request.path).collect();
    assert!(paths.contains(&"/bad".into()) && !paths.contains(&"/private".into()), "{script}\n{paths:?}");
}

/// Tries the recipe as printed, then `command` under `robotsd run` over HTTPS and HTTP.
async fn assert_recipe_works(heading: &str, command: &str) {
    let mut files = blocks_under(heading);
    let script = format!("{}{}", blocks_under("Recipes")[0], files.pop().unwrap());
    assert_obeys(&script, &files, true).await;
    for is_secure in [true, false] {
        assert_obeys(&format!("robotsd run --agent ExampleBot -- {command}"), &files, is_secure).await;
    }
}

#[tokio::test]
#[ignore = "needs curl"]
async fn curl_obeys() {
    assert_recipe_works("curl", "curl --location https://example.com/").await;
}

#[tokio::test]
#[ignore = "needs wget"]
async fn wget_obeys() {
    assert_recipe_works("wget", "wget -O - https://example.com/").await;
    let own_settings = "printf 'use_proxy = off\\nno_proxy = localhost\\noutput_document = -' > own; export WGETRC=own";
    assert_obeys(&format!("{own_settings}; robotsd run -a ExampleBot wget https://example.com/"), &[], false).await;
}

#[tokio::test]
#[ignore = "needs Python 3.13 or later with requests"]
async fn python_obeys() {
    let is_strict = "import ssl; assert ssl.create_default_context().verify_flags & ssl.VERIFY_X509_STRICT";
    assert!(Command::new("python3").args(["-c", is_strict]).status().await.unwrap().success());
    assert_recipe_works("Python", "python3 fetch.py").await;
    let urllib = "from urllib.request import urlopen; print(urlopen('https://example.com/').read())";
    assert_obeys(&format!("robotsd run -a ExampleBot -- python3 -c \"{urllib}\""), &[], true).await;
}

#[tokio::test]
#[ignore = "needs Node 24.5 or later, and Node 20 in NODE_20"]
async fn node_obeys() {
    assert_recipe_works("Node", "node fetch.mjs").await;
    let without_fetch = r#"// get.cjs
        const get = (url) => require(url.protocol.slice(0, -1)).get(url, (response) =>
            response.headers.location ? get(new URL(response.resume().headers.location, url)) : response.pipe(process.stdout));
        get(new URL("https://example.com/"));"#;
    let files = [blocks_under("Node")[0], without_fetch];
    for command in ["node get.cjs", "$NODE_20 get.cjs", "$NODE_20 fetch.mjs"] {
        for is_secure in [true, false] {
            assert_obeys(&format!("robotsd run -a ExampleBot -- {command}"), &files, is_secure).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs Go"]
async fn go_obeys() {
    assert_recipe_works("Go", "go run fetch.go").await;
}

#[tokio::test]
#[ignore = "needs a JDK"]
async fn java_obeys() {
    assert_recipe_works("Java", "java Fetch.java").await;
}

#[tokio::test]
#[ignore = "needs Chromium in CHROMIUM, and playwright-core in NODE_PATH"]
async fn chromium_obeys() {
    assert_recipe_works("Playwright", "node browse.cjs").await;
}
