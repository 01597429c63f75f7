//! `robotsd complaint`.

use std::collections::BTreeMap;
use std::io::Read;

use serde_json::{Value, json};

use crate::assert_has;
use crate::reports::{FREE, assert_is_self_contained, texts, visit};
use crate::shell::*;
use crate::support::*;

struct Entries(BTreeMap<String, Vec<u8>>);

impl Entries {
    fn of(shell: &Shell, name: &str) -> Self {
        let mut zip = zip::ZipArchive::new(std::fs::File::open(shell.folder.path().join(name)).unwrap()).unwrap();
        let mut entries = BTreeMap::new();
        for index in 0..zip.len() {
            let mut entry = zip.by_index(index).unwrap();
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes).unwrap();
            entries.insert(entry.enclosed_name().unwrap().to_str().unwrap().to_owned(), bytes);
        }
        Self(entries)
    }

    fn text(&self, name: &str) -> &str {
        str::from_utf8(&self.0[name]).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        self.text(name).lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    }

    fn sorted_contents(&self, folder: &str) -> Vec<&[u8]> {
        let mut found: Vec<&[u8]> =
            self.0.iter().filter(|(name, _)| name.starts_with(folder)).map(|(_, bytes)| &bytes[..]).collect();
        found.sort();
        found
    }
}

#[tokio::test]
async fn an_archive_holds_the_visits_files_changes_and_overrides_of_the_period() {
    let (site, service) = (Site::new("# replaced before the period"), Service::start(&[]).await);
    let (shell, host) = (Shell::at(&service.url), &site.host);
    let of_www = format!("# www, on another port\n{FREE}");
    let other_port = Site::new(of_www.as_str());
    let tdmrep = r#"[{"location": "/", "tdm-reservation": 1}]"#;
    other_port.serve_at("/.well-known/tdmrep.json", tdmrep);
    let www = format!("http://www.{host}:{}/", other_port.port);
    let at_start = [b"\xef\xbb\xbf", FREE.as_bytes(), b"# \xff\r\n"].concat();
    let changed = format!("{FREE}Disallow: /<script>{}\n", String::from_iter(STEERING));

    service.check(&site.origin).await;
    service.refresh(&site.serve(Reply::ok(&at_start)).origin).await;
    visit(&service, "OwlBot", &site.url("/before"), 200).await;
    service.refresh(&site.serve(Reply::new(503, "")).origin).await;
    service.check(&www).await;
    let ended = service.add_override(json!({"host": host, "action": "deny"})).await;
    service.delete(&format!("/v1/overrides/{}", ended["id"])).await;
    service.add_override(json!({"host": format!("shop.{host}"), "action": "deny"})).await;

    let since = moment().await;
    service.refresh(&site.serve(changed.as_str()).origin).await;
    service.refresh(&site.origin).await;
    visit(&service, "OwlBot", &site.url("/a;=1+1"), 200).await;
    service.results("/v1/permits", json!({"urls": [www], "purpose": "train_ai"})).await;
    visit(&service, "OtherBot", &www, 404).await;
    service.permit(&site.other_host(1, "/")).await;
    let for_www = json!({"host": format!("www.{host}"), "action": "deny", "path": "/x", "note": "<img src=x>"});
    service.post("/v1/overrides", for_www).await.json();
    let until = moment().await;
    visit(&service, "OwlBot", &site.url("/after"), 200).await;
    service.refresh(&site.serve("# after the period").origin).await;
    service.add_override(json!({"host": host, "action": "deny"})).await;

    let outcome = shell.run(&format!("complaint WWW.{host}/page --period {since}..{until}")).await;
    outcome.says(0, "2 visits, 4 files, 1 change, 2 overrides");
    let entries = Entries::of(&shell, &format!("{host}.zip"));
    assert_has!(entries.json("visits.jsonl"), [{"url": site.url("/a;=1+1")}, {"url": www, "agent": "otherbot"}]);
    let files = [of_www.as_bytes(), changed.as_bytes(), tdmrep.as_bytes(), &at_start];
    assert_eq!(entries.sorted_contents("files/"), files);
    assert!(String::from_utf8_lossy(entries.sorted_contents("changes/")[0]).contains("\n+Disallow: /<script>"));
    assert_has!(entries.json("overrides.jsonl"), [{"host": host, "in_force": true}, {"path": "/x"}]);
    let audited = shell.pipe(entries.text("visits.csv"), "audit --json --require-permits").await;
    assert_has!(audited.json(0), [{"permitted": true}, {"permitted": true, "agent": "otherbot"}]);

    let summary = entries.text("summary.html");
    assert_is_self_contained(summary);
    assert_eq!(
        texts(summary, "h3"),
        [site.url("/robots.txt"), format!("{www}.well-known/tdmrep.json"), format!("{www}robots.txt")]
    );
    let cells = texts(summary, "td");
    assert!(cells.contains(&"<img src=x>".into()) && cells.iter().any(|cell| cell.ends_with("(after the period)")));
    assert!(entries.0.keys().filter(|name| name.starts_with("files/")).all(|name| cells.contains(name)));
    assert!(summary.contains("reservation against the purpose (1)") && texts(summary, ".limits").is_empty());
}

#[tokio::test]
async fn a_summary_says_what_the_record_does_not_cover() {
    let secret = "0123456789abcdef";
    let service = Service::start(&[("api_keys", &format!("news:crawler:{secret}")), ("retention", "7d")]).await;
    let shell = Shell::at(&service.url).with("ROBOTSD_API_KEY", secret);
    let pruned = "SELECT value FROM counters WHERE name = 'horizon'";
    eventually("pruning", async || service.database.number(pruned).await > 0).await;

    let outcome = shell.run("complaint a.localhost --period 30d -o a.zip").await;
    let limits = texts(Entries::of(&shell, "a.zip").text("summary.html"), ".limits li");
    assert!(outcome.code == 0 && limits.len() == 3, "{outcome:?} {limits:?}");
    for (limit, naming) in limits.iter().zip(["on record only from", "has been deleted", "API key news"]) {
        assert!(limit.contains(naming) && outcome.err.contains(limit), "{limit}");
    }
    assert_eq!(texts(shell.run("report --format html").await.text(0), ".limits li").len(), 2);
}

#[tokio::test]
async fn an_archive_that_cannot_be_finished_leaves_the_old_one() {
    let (site, service) = (Site::new(FREE), Service::start(&[]).await);
    let shell = Shell::at(&service.url);
    visit(&service, "OwlBot", &site.origin, 200).await;
    service.database.execute("ALTER TABLE bodies RENAME TO lost").await;
    shell.write("a.zip", "kept");
    shell.run(&format!("complaint {} -o a.zip", site.host)).await.says(2, "cannot answer");
    assert_eq!((shell.read("a.zip").as_str(), shell.folder.path().read_dir().unwrap().count()), ("kept", 2));
}
