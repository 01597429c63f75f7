//! `robotsd permits` and `robotsd report`.

use robotsd::base::time::{DAY, Moment};
use scraper::{Html, Selector};
use serde_json::json;

use crate::assert_has;
use crate::shell::*;
use crate::support::*;

pub const FREE: &str = "User-agent: *\nCrawl-delay: 0\nDisallow: /cart\n";

pub async fn visit(service: &Service, agent: &str, url: &str, status: u16) {
    let permit = service.results("/v1/permits", json!({"agent": agent, "urls": [url]})).await[0]["permit"].take();
    let released = service.release(json!([{"permit": permit, "status": status, "bytes": 1000}])).await;
    assert_has!(released, [{"outcome": "released"}]);
    moment().await;
}

/// The text of each element that a selector finds, as a browser would parse the page.
pub fn texts(page: &str, selector: &str) -> Vec<String> {
    let selector = Selector::parse(selector).unwrap();
    let words = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
    Html::parse_document(page).select(&selector).map(|element| words(element.text().collect())).collect()
}

#[track_caller]
pub fn assert_is_self_contained(page: &str) {
    assert_eq!(texts(page, "script, img, link, iframe, [src], [href]"), [""; 0]);
    assert!(!page.contains("url(") && !page.contains(STEERING));
}

#[tokio::test]
async fn permits_are_listed_filtered_and_exported() {
    let (site, service) = (Site::new(FREE), Service::start(&[]).await);
    let (shell, start) = (Shell::at(&service.url), moment().await);
    visit(&service, "OwlBot", &site.url("/a?q=1"), 200).await;
    visit(&service, "OtherBot", &site.url("/b"), 404).await;
    service.permit(&site.other_host(1, "/")).await;

    assert_has!(shell.run("permits --json").await.json(0), [{"released": false}, {"status": 404}, {"url": site.url("/a?q=1")}]);
    let of_site = shell.run(&format!("permits --host {} --agent OtherBot --since {start}", site.url("/x"))).await;
    assert!(
        of_site.text(0).lines().count() == 2 && of_site.out.contains(" 404 ") && of_site.err.is_empty(),
        "{of_site:?}"
    );
    assert_eq!(shell.run("permits -n 2 --json").await.says(0, "older permits").out.lines().count(), 2);
    assert_has!(shell.run("permits --json --period 2025-03").await.says(0, "on record only from").json(0), []);

    shell.run(&format!("permits --since {start} --until 2999-01 -o all.jsonl")).await.says(0, "whole up to 20");
    assert_eq!(shell.read("all.jsonl"), service.get("/v1/permits/export", &[]).await.text());
    assert_has!(shell.run("permits --export").await.json(0), [{"status": 200}, {"status": 404}, {}]);
    shell.run("permits --period 2025-03..2025-02").await.says(2, "ends before it starts");
    shell.run("permits --period 2999-01").await.says(2, "future");
}

#[tokio::test]
async fn an_export_of_permits_that_is_cut_leaves_nothing_that_looks_whole() {
    let service = Site::new("");
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/jsonl\r\nTransfer-Encoding: chunked\r\n\r\n";
    service.serve_at("/v1/permits/export", Reply::raw(format!("{head}3\r\n{{}}\n\r\n")));
    let shell = Shell::at(&format!("http://127.0.0.1:{}", service.port));
    shell.run("permits -o new.jsonl").await.says(2, "cut short");
    assert_eq!(shell.folder.path().read_dir().unwrap().count(), 1);
    assert!(shell.run("permits --export").await.says(2, "cut short").out.ends_with("INCOMPLETE\n"));
}

#[tokio::test]
async fn every_form_of_a_report_has_the_same_totals() {
    let (site, service) = (Site::new(FREE), Service::start(&[]).await);
    let (shell, host) = (Shell::at(&service.url), &site.host);
    visit(&service, "OwlBot", &site.url("/a"), 200).await;
    visit(&service, "OwlBot", &site.url("/b"), 404).await;
    service.permit(&site.url("/cart")).await;
    service.permit(&site.other_host(1, "/")).await;
    service.add_override(json!({"host": format!("n2-{host}"), "action": "deny"})).await;
    for _ in 0..2 {
        service.permit(&site.other_host(2, "/")).await;
    }

    assert_eq!(
        shell.run("report --json --period 30d").await.json(0),
        service.get("/v1/report", &[]).await.json()["items"]
    );
    let table = shell.run("report").await;
    let total: Vec<&str> = table.text(0).lines().last().unwrap().split_whitespace().collect();
    assert_eq!(total.join(" "), "TOTAL 3 1 0 1 0 0 2.00 kB override 2, rule 1");
    shell.run("report --by agent -o totals.csv").await.text(0);
    assert_eq!(
        shell.read("totals.csv").replace('"', ""),
        "agent,permits,status_2xx,status_3xx,status_4xx,status_5xx,other_status,failed,unreported,bytes,refused,\
         refused_rule,refused_usage,refused_override,refused_forbidden,refused_other\n\
         owlbot,3,1,0,1,0,0,0,1,2000,3,1,0,2,0,0\n"
    );

    shell.run("report --period 7d -o page.html").await.text(0);
    let page = shell.read("page.html");
    assert_is_self_contained(&page);
    assert_eq!(texts(&page, ".figures dd"), ["3", "3", "2.00 kB"]);
    let refusing =
        [format!("n2-{host} 2 our own override, such as an opt-out (2)"), format!("{host} 1 a rule in robots.txt (1)")];
    assert_eq!(texts(&page, "table:first-of-type tbody tr"), refusing);
    assert_eq!(texts(&page, "rect.refused").len(), 8);
    let for_owner = shell.run(&format!("report --format html --host www.{host}")).await;
    assert!(for_owner.text(0).contains(host) && !for_owner.out.contains("n2-"));
    assert_eq!(texts(shell.run("report --format html -p 2025-03").await.text(0), ".figures dd"), ["0", "0", "0 B"]);
}

#[tokio::test]
async fn a_long_report_turns_pages_draws_months_and_keeps_text_as_text() {
    let service = Service::start(&[]).await;
    let shell = Shell::at(&service.url);
    let day = (Moment::now() - 200 * DAY).date();
    let key = "=1+1<script>\"\u{202e}";
    let hosts = (0..1100).map(|number| format!("h{number}.localhost")).chain([String::new()]);
    let rows: Vec<String> =
        hosts.map(|host| format!("('{host}', '{day}', '-bot', '{key}', 'refused rule', 1, 0)")).collect();
    service.database.execute(&format!("INSERT INTO daily_totals VALUES {}", rows.join(","))).await;

    assert_eq!(shell.run("report --format csv").await.text(0).lines().count(), 1101);
    assert!(shell.run("report --format csv --by key").await.text(0).contains("\n\"'=1+1<script>\"\"\\u{202e}\",0,"));
    assert!(shell.run("report --format csv --by agent").await.text(0).contains("\n\"'-bot\",0,"));
    assert!(shell.run("report --by key").await.text(0).contains("\\u{202e}"));
    let by_key = shell.run("report --format html --by key").await.out;
    assert_is_self_contained(&by_key);
    assert_eq!(texts(&by_key, "table:last-of-type td:first-child"), ["=1+1<script>\"\\u{202e}"]);
    assert_eq!(texts(&by_key, "rect.refused")[0], format!("{}: 1 refused", &day[..7]));
    let by_host = shell.run("report --format html").await.out;
    assert!(texts(&by_host, "table:first-of-type tbody tr").len() == 1100 && by_host.contains("400 busiest of 1,100"));
}
