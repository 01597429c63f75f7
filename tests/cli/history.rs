//! `robotsd history`, `diff` and `export`.

use crate::assert_has;
use crate::shell::*;
use crate::support::*;

#[tokio::test]
async fn history_and_diff_show_a_change_and_look_past_an_outage() {
    let (site, service) = (Site::new(RULES), Service::start(&[]).await);
    let (shell, origin) = (Shell::at(&service.url), &site.origin);
    shell.run(&format!("diff {origin}")).await.says(2, "no version");
    let first = service.check(origin).await["fetch_id"].take();
    let changed = format!("{RULES}Disallow: /shop # {}\r\n", String::from_iter(STEERING));
    service.refresh(&site.serve(Reply::ok(changed).header("ETag", "\u{9b}\u{202e}")).origin).await;
    service.refresh(&site.serve(Reply::new(503, "")).origin).await;

    assert_has!(shell.run(&format!("history {origin} --json --since 1h")).await.json(0), [
        {"status": 503}, {"headers": {"etag": "\u{9b}\u{202e}"}}, {"id": first}
    ]);
    assert_has!(shell.run("history --json --until 2025-01-01").await.json(0), []);
    let table = shell.run("history --outcome unreachable").await;
    assert!(table.text(0).lines().count() == 2 && table.out.contains("unreachable   503"), "{table:?}");

    let diff = shell.run(&format!("diff {origin}")).await;
    assert!(diff.text(0).contains("\n+Disallow: /shop # \\u{1b}") && diff.out.contains("lost /shop"), "{diff:?}");
    assert_has!(shell.run(&format!("diff {first} --json")).await.json(0), [{"fetch_id": first, "previous_fetch_id": null}]);
    assert_eq!(shell.run(&format!("history --host www.{} --json", site.host)).await.text(0).lines().count(), 3);
    assert_has!(shell.run(&format!("history --host {} --tdmrep --json", site.host)).await.json(0), []);
    let export = shell.run(&format!("export --host {} --until 2999-01-01", site.host)).await;
    assert!(export.says(0, "whole up to 20").out.lines().count() == 3, "{export:?}");
    shell.run("diff 999999").await.says(2, "no fetch 999999");
    assert_has!(shell.run("export").await.json(0), [{"id": first}, {"headers": {"etag": "\u{9b}\u{202e}"}}, {}]);
}

#[tokio::test]
async fn history_turns_pages_and_export_writes_every_record() {
    let (site, service) = (Site::new(RULES), Service::start(&[]).await);
    let shell = Shell::at(&service.url);
    let urls: String = (0..1100).map(|host| site.other_host(host, "/\n")).collect();
    assert_eq!(shell.pipe(urls, "check").await.code, 0);

    assert_eq!(shell.run("history --json --all").await.text(0).lines().count(), 1100);
    assert_eq!(shell.run("history --json -n 1000").await.says(0, "older records").out.lines().count(), 1000);
    shell.run("export -o all.warc.gz").await.says(2, "not compressed");
    assert_eq!(shell.run("export -o all.jsonl").await.text(0), "");
    assert_eq!(shell.read("all.jsonl"), service.get("/v1/export", &[]).await.text());
    assert_eq!(shell.run(&format!("export {} -o one.warc", site.other_host(7, "/"))).await.code, 0);
    assert!(shell.read("one.warc").starts_with("WARC/1.1") && shell.read("one.warc").matches(RULES).count() == 1);
}

#[tokio::test]
async fn an_export_that_is_cut_fails_and_leaves_nothing_that_looks_whole() {
    let service = Site::new("");
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/jsonl\r\nTransfer-Encoding: chunked\r\n\r\n";
    service.serve_at("/v1/export?format=jsonl", Reply::raw(format!("{head}9\r\n{{\"id\":1}}\n\r\n")));
    let shell = Shell::at(&format!("http://127.0.0.1:{}", service.port));
    shell.write("old.jsonl", "kept");
    for name in ["old.jsonl", "new.jsonl"] {
        shell.run(&format!("export -o {name}")).await.says(2, "cut short");
    }
    assert_eq!((shell.read("old.jsonl").as_str(), shell.folder.path().read_dir().unwrap().count()), ("kept", 2));
    assert!(shell.run("export").await.says(2, "cut short").out.ends_with("INCOMPLETE\n"));
}
