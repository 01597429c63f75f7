//! `robotsd lint`, `generate` and `logs`, none of which needs the service.

use crate::assert_has;
use crate::shell::*;
use crate::support::*;

const TYPO: &str = "User-agent: *\nDisalow: /cart # \x1b[2J\u{202e}\n";

#[tokio::test]
async fn lint_prints_the_place_the_line_and_the_fix() {
    let shell = Shell::offline();
    assert_eq!(shell.run("lint robots.txt").await.text(0), "robots.txt: no findings\n");
    let outcome = shell.pipe(TYPO, "lint").await;
    let lines: Vec<&str> = outcome.text(1).lines().collect();
    assert!(lines[0].starts_with("stdin:2: warning: ") && lines[0].ends_with("[typo]"), "{outcome:?}");
    assert_eq!(
        lines[1..],
        [r"  2 | Disalow: /cart # \u{1b}[2J\u{202e}", "    fix: write `Disallow`", "", "stdin: 1 warning"]
    );
    assert_eq!(shell.pipe(utf16(&TYPO.replace('\n', "\r\n")), "lint -").await.out, outcome.out);
    assert_has!(shell.pipe(format!("{RULES}Noindex: /a"), "lint --json").await.json(0), [{"findings": [{"severity": "info"}]}]);
    shell.run("lint missing.txt").await.says(2, "cannot read missing.txt");
}

#[tokio::test]
async fn lint_fetches_the_named_site_but_follows_it_to_no_other_private_address() {
    let (shell, site, other) = (Shell::offline(), Site::new(TYPO), Site::at("127.0.0.2", None));
    let lint = async |path: &str| shell.run(&format!("lint {}", site.url(path))).await;
    assert!(lint("/some/page").await.text(1).starts_with(&site.url("/robots.txt:2: ")));
    lint("/draft.txt").await.says(2, "404");
    site.serve(Reply::ok(format!("{RULES}{}", "#\n".repeat(1_100_000))));
    assert!(lint("/").await.text(1).contains("robotsd stops at 2 MiB"));
    site.serve(Reply::redirect(&format!("http://127.0.0.2:{}/robots.txt", other.port)));
    lint("/").await.says(2, "not a public address");
    assert_eq!(other.hits(), 0);
}

#[tokio::test]
async fn lint_trusts_the_certificate_authorities_of_the_service() {
    let own = rcgen::generate_simple_self_signed(["secure.localhost".to_owned()]).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![own.cert.der().clone()], own.signing_key.into()).unwrap();
    let site = Site::at("127.0.0.1", Some(std::sync::Arc::new(config).into()));
    let (shell, lint) = (Shell::offline(), format!("lint https://secure.localhost:{}", site.serve(TYPO).port));
    shell.run(&lint).await.says(2, "certificate");
    shell.write("ca.pem", own.cert.pem());
    assert!(shell.with("ROBOTSD_CA_FILE", "ca.pem").run(&lint).await.text(1).contains("[typo]"));
}

#[tokio::test]
async fn generate_writes_the_same_file_from_options_as_the_service_does_from_a_spec() {
    let spec = serde_json::json!({
        "groups": [
            {"agents": ["*"], "allow": ["/cart/help"], "disallow": ["/cart", "/é"], "crawl_delay_ms": 500},
            {"agents": ["bingbot"], "crawl_delay_ms": 2000},
            {"agents": ["BadBot"], "disallow": ["/"]},
        ],
        "block": ["ai_training"], "usage": {"train_ai": "deny", "search": "allow"}, "sitemaps": ["http://a.localhost/s.xml"],
    });
    let (shell, service) = (Shell::offline(), Service::start(&[]).await);
    let expected = service.post("/v1/generate", spec.clone()).await.json()["robots_txt"].take();
    let options = "generate --allow /cart/help --disallow /cart --disallow /é --delay 500ms --slow bingbot=2s --ban BadBot \
        --block ai_training --refuse train_ai --welcome search --sitemap http://a.localhost/s.xml";
    assert_eq!(shell.run(options).await.text(0), expected);
    assert_eq!(shell.pipe(utf16(&spec.to_string()), "generate").await.text(0), expected);
    shell.run("generate --disallow /a\u{202e}").await.says(2, "an invisible character");
    shell.run("generate --disallow /a#b").await.says(2, "--disallow: `#` would start a comment");
    shell.pipe(r#"{"groups": [{"agents": "*"}]}"#, "generate").await.says(2, "groups[0].agents");
}

fn log(agent: &str, path: &str) -> String {
    format!("127.0.0.1 - - [03/Mar/2025:09:00:00 +0000] \"GET {path} HTTP/1.1\" 200 512 \"-\" \"{agent}/1.0\"\n")
}

#[tokio::test]
async fn logs_reads_plain_compressed_and_piped_logs_as_one() {
    let shell = Shell::offline();
    shell.write("a.log", log("RudeBot", "/cart") + "junk \x1b[2J\n" + &log("Odd\u{202e}Bot", "/"));
    shell.write("b.gz", [gzip(log("RudeBot", "/")), gzip(log("RudeBot", "/cart"))].concat());
    let run =
        async |options: &str| shell.pipe(zstd(&log("RudeBot", "/")), &format!("logs a.log b.gz - {options}")).await;
    assert_has!(run("--robots robots.txt --json").await.json(0), [{
        "agents": [{"agent": "rudebot", "requests": 4, "bytes": 2048, "disallowed": 2}, {"requests": 1}], "unreadable_lines": 1
    }]);
    let table = run("--robots robots.txt").await;
    let first: Vec<&str> = table.text(0).lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(first, ["rudebot", "4", "2.00", "KiB", "2", "0", "4", "-"]);
    assert!(table.err.contains("a.log:2: junk"), "{table:?}");

    let improved = RULES.to_owned() + run("--robots robots.txt --suggest").await.text(0);
    assert!(
        shell.pipe(improved, "check --robots - --agent RudeBot http://a.localhost/").await.text(1).starts_with("deny")
    );
    shell.pipe("junk\n", "logs --robots robots.txt").await.says(2, "Caddy");
}

#[tokio::test]
async fn standard_input_cannot_be_both_the_file_and_the_log() {
    Shell::offline().pipe("User-agent: *", "logs --robots -").await.says(2, "both");
}
