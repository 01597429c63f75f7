//! Starting, stopping and watching the service.

use crate::assert_has;
use crate::support::*;

fn refusal(database: Database, settings: &[(&str, &str)]) -> String {
    let output = Service::stopped(database.into(), settings).command().output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_bad_setting_stops_start_up_by_name_and_no_secret_is_shown() {
    for (name, value) in [
        ("ttl", "24"),
        ("retry", "0s"),
        ("retention", "6m"),
        ("workers", "0"),
        ("cache_size", "lots"),
        ("allow_networks", "10.0.0.0/33"),
        ("user_agent", "a\r\nb"),
        ("forbidden", "maybe"),
        ("listen", "0.0.0.0:0"),
        ("ca_file", "/no/such/file"),
        ("api_keys_file", "/no/such/file"),
        ("tls_cert_file", "/no/such/file"),
        ("tls_key_file", "/no/such/file"),
        ("access_log", "maybe"),
        ("api_keys", "hunter2"),
        ("api_keys", "me:admin:hunter2"),
        ("api_keys", "me:hunter2hunter2hunter2:admin"),
        ("proxy", "socks5://me:hunter2@localhost"),
        ("database_url", "mysql://me:hunter2@localhost/a"),
        ("database_url", "postgres://me:hunter2@127.0.0.1:port/a"),
        ("database_url", "postgres://me:hunter2@127.0.0.1:0/a"),
        ("database_url", "sqlite::memory:"),
    ] {
        let message = refusal(Database::sqlite(), &[(name, value)]);
        assert!(
            message.contains(&format!("ROBOTSD_{}", name.to_uppercase())) && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[test]
fn help_shows_no_secret() {
    let secrets = ["database_url", "api_keys", "proxy"].map(|name| (name, "hunter2"));
    let help = Service::stopped(Database::sqlite().into(), &secrets).command().arg("--help").output().unwrap().stdout;
    let help = String::from_utf8(help).unwrap();
    assert!(!help.contains("hunter2"));
}

#[tokio::test]
async fn a_database_from_a_newer_version_is_refused_by_name() {
    let mut service = Service::start(&[]).await;
    service.kill();
    let copy = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                SELECT 9999, 'later', success, checksum, 0 FROM _sqlx_migrations LIMIT 1";
    service.database.execute(copy).await;
    let message = String::from_utf8(service.command().output().unwrap().stderr).unwrap();
    assert!(message.contains("newer robotsd (schema version 9999)"), "{message}");
}

#[tokio::test]
async fn a_second_service_on_one_sqlite_file_is_refused_until_the_first_ends() {
    let mut first = Service::on(Database::sqlite(), &[]).await;
    let mut second = Service::stopped(first.database.clone(), &[]);
    let output = second.command().output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("another robotsd"));
    first.kill();
    second.restart().await;
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn by_default_the_data_lives_in_the_users_data_folder() {
    let mut service = Service::stopped(Database::sqlite().into(), &[]);
    let (mut command, folder) = (service.command(), service.database.folder.path().to_owned());
    command.env_remove("ROBOTSD_DATABASE_URL").env("XDG_DATA_HOME", &folder);
    service.launch(command).await;
    let path = folder.join("robotsd/robotsd.db");
    assert!(path.exists() && service.log().contains(path.to_str().unwrap()));
}

#[tokio::test]
#[cfg(unix)]
async fn either_signal_lets_requests_and_fetches_finish() {
    for signal in ["TERM", "INT"] {
        let (awaited, unattended) = (Site::new(Reply::ok(RULES).after(500)), Site::new(Reply::ok(RULES).after(2000)));
        let mut service = Service::start(&[]).await;
        service.check_with(&unattended.origin, &[("wait_ms", "0")]).await;
        let stop = async {
            eventually("both fetches", async || awaited.hits() + unattended.hits() == 2).await;
            service.signal(signal);
        };
        let url = awaited.url("/cart");
        assert_has!(tokio::join!(service.check(&url), stop).0, {"reason": "rule"});
        assert!(service.exit().await.success());
        assert!(!service.database.folder.path().join("robotsd.db-wal").exists());
        assert_eq!(service.database.number("SELECT count(*) FROM fetches").await, 2);
    }
}

#[tokio::test]
async fn metrics_count_decisions_fetches_and_responses() {
    let (site, service) = (Site::new(RULES), Service::start(&[]).await);
    service.check_all(&["/cart", "/cart/1", "/"].map(|path| site.url(path))).await;
    service.get("/nowhere", &[]).await;
    assert_eq!(service.metric(r#"decisions_total{verdict="deny",reason="rule"}"#).await, 2);
    assert_eq!(service.metric(r#"fetches_total{outcome="fetched""#).await, 1);
    assert_eq!(service.metric(r#"http_errors_total{status="404"}"#).await, 1);
    assert_eq!([service.get("/healthz", &[]).await.status, service.get("/readyz", &[]).await.status], [200; 2]);
}

#[tokio::test]
async fn the_probes_take_head_without_a_key() {
    let service = Service::start(&[("api_keys", "ops:admin:0123456789abcdef")]).await;
    for path in ["/healthz", "/readyz"] {
        assert_eq!(Answer::to(service.request(reqwest::Method::HEAD, path)).await.status, 200);
    }
}

#[tokio::test]
async fn a_misspelt_setting_is_named_without_its_value() {
    let service = Service::start(&[("proxi", "hunter2"), ("nonsense", "hunter2"), ("api_key", "hunter2")]).await;
    let log = service.log();
    assert!(log.contains("ROBOTSD_PROXI is not a setting and is ignored; did you mean ROBOTSD_PROXY?"));
    assert!(log.contains("ROBOTSD_NONSENSE is not a setting"));
    assert!(log.matches("is not a setting").count() == 2 && !log.contains("hunter2"));
}
