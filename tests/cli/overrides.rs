//! `robotsd override`.

use crate::assert_has;
use crate::shell::*;
use crate::support::*;

#[tokio::test]
async fn an_override_is_in_force_from_add_to_end() {
    let (site, service) = (Site::new(""), Service::start(&[]).await);
    let (shell, host, note) = (Shell::at(&service.url), &site.host, String::from_iter(STEERING));
    let made =
        shell.run(&format!("override add deny {host} --path /a --expires 7d --note {note} --json")).await.json(0);
    assert_has!(made, [{"host": host, "subdomains": true, "path": "/a", "note": note}]);
    assert_has!(service.check(&site.url("/a")).await, {"override_id": made[0]["id"]});
    assert!(shell.run("override list").await.text(0).contains(&format!("deny    {host} +subdomains /a")));

    assert_eq!(
        shell.run(&format!("override end {} 999", made[0]["id"])).await.says(2, "no override 999").out.lines().count(),
        2
    );
    assert_has!(service.check(&site.url("/a")).await, {"allowed": true});
    assert_has!(shell.run("override list --json").await.json(0), []);
    assert_has!(shell.run(&format!("override list {host} --ended --json")).await.json(0), [{"id": made[0]["id"]}]);

    let slow = shell.run("override add delay a.localhost --delay 1500ms --subdomains -n slow --json").await;
    assert_has!(slow.json(0), [{"delay_ms": 1500, "subdomains": true}]);
}

#[tokio::test]
async fn a_faulty_argument_makes_no_override() {
    let service = Service::start(&[]).await;
    let shell = Shell::at(&service.url);
    shell.run("override add deny a.localhost http://b.localhost/ -n x").await.says(2, "the host alone");
    shell.run("override add deny robots.txt -n x").await.says(2, "--file");
    shell.pipe("a.localhost\nb.localhost", "override add deny -f - --path cart -n x").await.says(2, "path");
    assert_has!(shell.run("override list --json").await.json(0), []);
}

#[tokio::test]
async fn a_long_list_of_hosts_is_loaded_but_for_its_bad_lines() {
    let service = Service::start(&[]).await;
    let shell = Shell::at(&service.url);
    let rows: String = (0..5000).map(|number| format!("H{number}.localhost;;\r\n")).collect();
    let list = format!("Domain;Reason;Action\r\n{rows}Total\r\nx.localhost;;allow\r\nlast.localhost;\"a; b\";Deny\r\n");
    shell.write("hosts.csv", utf16(&list));
    let outcome = shell.run("override add deny --file hosts.csv --note opt-out").await;
    let lines: Vec<&str> = outcome.err.lines().collect();
    assert!(outcome.code == 2 && lines[0].contains("hosts.csv:5002: ") && lines[1].contains("hosts.csv:5003: "));
    assert_eq!(lines[2..], ["Added 5,001 overrides."]);

    let listed = shell.run("override list --json").await.json(0);
    assert_has!(listed[0], {"host": "last.localhost", "note": "a; b"});
    assert_has!(listed[5000], {"host": "h0.localhost", "note": "opt-out"});
    let again = shell.pipe("h0.localhost\nh1.localhost\nnew.localhost", "override add deny -f - -n x").await;
    again.says(0, "Added 1 override; 2 in force already.");
}

#[tokio::test]
async fn a_list_never_makes_a_wider_override_than_it_states() {
    let service = Service::start(&[]).await;
    let shell = Shell::at(&service.url);
    for (row, cause) in [
        ("a.localhost,Deny", "header"),
        ("a.localhost,train_ai", "header"),
        ("Domäne;Pfad\na.localhost;/public", "header"),
        ("a.localhost;/public", "header"),
        ("https://a.localhost/page,b.localhost", "header"),
        (r#"{"host": "a.localhost", "ended_at": "2025-03-03T09:00:00Z"}"#, "ended"),
        (r#"{"host": "a.localhost", "expires_at": "2025-03-03T09:00:00Z"}"#, "expires_at"),
        ("host,subdomains\na.localhost,some", "subdomains"),
    ] {
        shell.pipe(row, "override add allow -f - -n x").await.says(2, cause);
    }
    assert_has!(shell.run("override list --json").await.json(0), []);

    let list = "Host,Subdomains,delay_ms\na.localhost,TRUE,60000";
    shell.pipe(list, "override add delay --delay 1s -f - -n x").await.text(0);
    assert_has!(shell.run("override list --json").await.json(0), [{"delay_ms": 60_000, "subdomains": true}]);
}

#[tokio::test]
async fn a_purpose_and_a_rate_come_from_options_or_from_columns() {
    let service = Service::start(&[]).await;
    let shell = Shell::at(&service.url);
    shell
        .pipe("host,purpose\na.localhost,\nb.localhost,AI-use", "override add deny --purpose train_ai -f - -n x")
        .await
        .text(0);
    let rates = "host;Per second;Concurrency\nc.localhost;;\nd.localhost;0.5;2";
    shell.pipe(rates, "override add rate --per-second 20 --concurrency 4 -f - -n x").await.text(0);
    assert_has!(shell.run("override list --json").await.json(0), [
        {"host": "d.localhost", "per_second": 0.5, "concurrency": 2},
        {"host": "c.localhost", "per_second": 20.0, "concurrency": 4},
        {"host": "b.localhost", "purpose": "ai_use"},
        {"host": "a.localhost", "purpose": "train_ai"},
    ]);
    let table = shell.run("override list").await;
    assert!(
        table.text(0).contains("rate 20/s, 4 at once") && table.out.contains("+subdomains to train_ai"),
        "{table:?}"
    );
    shell.pipe("host,purpose\ne.localhost,ads", "override add deny -f - -n x").await.says(2, "stdin:2: purpose");
}
