//! `robotsd audit`.

use robotsd::base::time::Moment;
use serde_json::json;

use crate::assert_has;
use crate::shell::*;
use crate::support::*;

#[tokio::test]
async fn visits_are_judged_by_the_file_of_their_time_or_the_one_that_they_cite() {
    let (site, service) = (Site::new(""), Service::start(&[]).await);
    let (shell, url, before) = (Shell::at(&service.url), site.url("/cart"), moment().await);
    let (told, open) = (service.check(&url).await["fetch_id"].take(), moment().await);
    service.refresh(&site.serve(RULES).origin).await;
    let shut = moment().await;

    assert_has!(shell.run(&format!("audit --json {url},{open}")).await.json(0), [{"url": url, "at": open, "fetch_id": told}]);
    assert!(
        shell.run(&format!("audit {url} --at {shut}")).await.text(1).starts_with(&format!("deny\t{url}\t{shut}\t"))
    );
    assert_has!(shell.run(&format!("audit --json {url},{before}")).await.json(3), [{"verdict": "unknown"}]);
    let cited = format!("url,at,fetch_id\n{url},{shut},{told}.0\n{url},{shut},\n");
    for list in [&cited[..], cited.split_once('\n').unwrap().1] {
        assert_has!(shell.pipe(list, "audit --json").await.json(1), [{"allowed": true}, {"allowed": false}]);
    }
}

#[tokio::test]
async fn an_agent_column_gives_each_visit_its_own_agent() {
    let (site, service) =
        (Site::new("User-agent: Parent\nUser-agent: RudeBot\nDisallow: /"), Service::start(&[]).await);
    let (shell, url) = (Shell::at(&service.url), site.url("/"));
    service.check(&url).await;
    let at = moment().await;
    let rows = ["RudeBot/1.0", "KindBot", "owlbot", ""].map(|agent| format!("{url},{at},{agent}\n")).concat();
    let list = format!("url,at,User-Agent\n{rows}");
    assert_has!(shell.pipe(&list, "audit --json").await.json(1), [
        {"agent": "rudebot", "allowed": false}, {"agent": "kindbot", "allowed": true}, {"allowed": true}, {"allowed": true}
    ]);
    assert_has!(shell.pipe(&list, "audit --json --fallback Parent").await.json(1), [
        {"allowed": false}, {"allowed": true}, {"allowed": false}, {"allowed": false}
    ]);
}

#[tokio::test]
async fn every_way_to_save_visits_gives_the_same_ones() {
    let service = Service::start(&[]).await;
    let (shell, url, at) = (Shell::at(&service.url), "http://a.localhost/?ids=1,2;x", "2025-03-03T09:00:00.000Z");
    let forms = [
        "\"@U\",@T",
        "@T;\"@U\"\r\n",
        "@U\t200\t@T",
        "url,at\n@U,@T",
        "URL;Zeit\n\"@U\";@T",
        "\u{feff}Status;Visited At;Address\r\n200;@T;\"@U\"\r\n",
        "Response Time,Seite,Zeit\n12,\"@U\",@T",
        "url,at\n@U,2025-03-03 10:00:00+01:00",
        "url,at\n@U,2025-03-03 09:00:00 UTC",
        "url,at\n@U,2025-03-03 04:00",
        "@T -9998 - http://a.localhost/refused L - - #001 - - - -\n@T 200 512 @U L - text/html #001 - - - -",
        "2025-03-03 04:00:00 [scrapy.core.engine] DEBUG: Crawled (200) <GET @U> (referer: None)\n\
         2025-03-03 04:00:00 [scrapy.core.engine] DEBUG: Crawled (200) <GET @U> (referer: None) ['cached']",
        "localhost,a)/ 20250303090000 @U text/html 200 X 512",
        r#"localhost,a)/ 20250303090000 {"url": "@U"}"#,
        r#"{"urlkey": "localhost,a)/", "timestamp": "20250303090000", "url": "@U"}"#,
        r#"{"timestamp": "@T", "url": "@U", "status": 200}"#,
    ];
    for form in forms {
        let outcome =
            shell.pipe(form.replace("@U", url).replace("@T", at), "audit --json --zone America/New_York").await;
        assert_has!(outcome.json(3), [{"url": url, "at": at}]);
    }
    for list in [format!("{url},{at}"), format!("{url};{at}"), format!("{url} {at}"), format!("{at} {url}")] {
        shell.pipe(&list, "audit").await.says(2, "--format lines");
        assert_has!(shell.pipe(&list, "audit --json --format lines").await.json(3), [{"url": url, "at": at}]);
    }
    let two_times = format!("url,modified,seen\n\"{url}\",2020-01-01T00:00:00Z,{at}");
    shell.pipe(&two_times, "audit").await.says(2, "--column at=");
    assert_has!(shell.pipe(&two_times, "audit --json --column at=seen").await.json(3), [{"at": at}]);

    let url = "http://a.localhost/";
    let faults = [
        (",2025-03-03 09:00", "--zone"),
        (",03/04/2025 09:00", "unreadable"),
        (",2999-01-01T00:00:00Z", "future"),
        ("", "no time"),
    ];
    for (time, cause) in faults {
        let outcome = shell.pipe(format!("{url},{at}\n{url}{time}\n"), "audit --json").await;
        assert_has!(outcome.says(2, "stdin:2: ").says(2, cause).json(2), [{"at": at}]);
    }
}

#[tokio::test]
async fn too_soon_is_as_in_one_call_whatever_the_order_and_the_batches() {
    let (site, service) = (Site::new("User-agent: *\nCrawl-delay: 0.02"), Service::start(&[]).await);
    let urls: Vec<String> = (0..50).map(|host| site.other_host(host, "/")).collect();
    service.check_all(&urls).await;
    let (mut random, now) = (fastrand::Rng::with_seed(9309), Moment::now());
    let visits: Vec<_> =
        (0..9000).map(|_| json!({"url": urls[random.usize(..50)], "at": now + random.i64(0..4000)})).collect();

    let lines: String = visits.iter().map(|visit| format!("{visit}\n")).collect();
    let printed = Shell::at(&service.url).pipe(lines, "audit --json").await.json(1);
    let expected = service.results("/v1/audits", json!({"visits": visits})).await;
    let gaps = |results: &serde_json::Value| -> Vec<_> {
        results
            .as_array()
            .unwrap()
            .iter()
            .map(|result| (result["too_soon"] == true, result["gap_ms"].as_i64()))
            .collect()
    };
    assert!((3000..8000).contains(&gaps(&expected).iter().filter(|(too_soon, _)| *too_soon).count()));
    assert!(gaps(&printed) == gaps(&expected));
}

#[tokio::test]
async fn too_soon_goes_by_the_pace_that_hosts_share() {
    let (site, service) = (Site::new("User-agent: *\nCrawl-delay: 5"), Service::start(&[]).await);
    let shared = json!({"host": "shop.localhost", "action": "delay", "delay_ms": 5000, "subdomains": true});
    service.add_override(shared).await;
    let urls =
        ["a.shop", "own", "sub.own", "b.shop", "www.own"].map(|name| format!("http://{name}.localhost:{}/", site.port));
    service.check_all(&urls).await;
    let now = Moment::now();
    let mut lines: Vec<String> =
        urls.iter().zip(1..).map(|(url, step)| format!("{url},{}\n", now + step * 10)).collect();
    // These put the last two visits into a later batch.
    lines.insert(3, format!("http://other.localhost/,{now}\n").repeat(10_000));

    let printed = Shell::at(&service.url).pipe(lines.concat(), "audit --json").await.json(3);
    let too_soon: serde_json::Value =
        printed.as_array().unwrap().iter().filter(|line| line["too_soon"] == true).cloned().collect();
    assert_has!(too_soon, [{"url": urls[3], "gap_ms": 30, "shared_pace": "*.shop.localhost"}, {"url": urls[4], "gap_ms": 30}]);
}

#[tokio::test]
async fn required_permits_pass_only_where_they_are_on_record() {
    let (site, mut service) = (Site::new(RULES), Service::start(&[]).await);
    let shell = Shell::at(&service.url);
    service.permit(&site.url("/asked")).await;
    let at = moment().await;
    let [asked, unasked] = ["/asked", "/unasked"].map(|path| format!("{},{at}", site.url(path)));
    assert!(shell.run(&format!("audit --require-permits {asked}")).await.text(0).contains("had a permit"));
    assert!(shell.run(&format!("audit {unasked}")).await.text(0).contains("had no permit"));
    assert!(shell.run(&format!("audit --require-permits {unasked}")).await.text(1).starts_with("no_permit\t"));

    service.settings.insert("permit_retention".into(), "off".into());
    service.restart().await;
    let outcome = Shell::at(&service.url).run(&format!("audit --require-permits {asked}")).await;
    assert!(outcome.says(3, "not on record").out.starts_with("unknown\t"));
}
