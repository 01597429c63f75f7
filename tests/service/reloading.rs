//! Keys and certificates that change while the service runs.

use std::path::Path;

use rcgen::{CertifiedKey, KeyPair};
use reqwest::{Certificate, Client, Method, Version};
use tempfile::NamedTempFile;

use crate::support::*;

const OLD: &str = "old-0123456789abcdef";
const NEW: &str = "new-0123456789abcdef";
const FIXED: &str = "fixed-0123456789abcdef";

fn name_of(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

fn write_key(file: impl AsRef<Path>, secret: &str) {
    std::fs::write(file, format!("fleet:crawler:{secret}\n")).unwrap();
}

async fn status(service: &Service, secret: &str) -> u16 {
    Answer::to(service.request(Method::GET, "/v1/fetches").bearer_auth(secret)).await.status
}

async fn wait_for_log(service: &Service, text: &str) {
    eventually(text, async || service.log().contains(text)).await;
}

#[tokio::test]
async fn a_changed_file_replaces_its_keys_for_the_api_and_for_open_tunnels() {
    let file = NamedTempFile::new().unwrap();
    write_key(&file, OLD);
    let proxy = Proxy::start(&[("api_keys_file", name_of(&file)), ("api_keys", &format!("ops:admin:{FIXED}"))]).await;
    let site = Site::at("127.0.0.1", Some(HttpSite::tls(false)));
    site.serve(RULES).serve_at("/page", "hello");
    let url = site.url("/page").replace(&site.host, "n0.site.localhost");
    let old_client = proxy.client(&format!("OwlBot:{OLD}"));
    assert_eq!(Answer::to(old_client.get(&url)).await.status, 200);

    write_key(&file, NEW);
    wait_for_log(&proxy.service, "reloaded the keys").await;
    for (secret, wanted) in [(OLD, 401), (NEW, 200), (FIXED, 200)] {
        assert_eq!(status(&proxy.service, secret).await, wanted);
    }
    assert_eq!(Answer::to(old_client.get(&url)).await.status, 407);
    assert_eq!(Answer::to(proxy.client(&format!("OwlBot:{NEW}")).get(&url)).await.status, 200);
}

#[tokio::test]
#[cfg(unix)]
async fn a_bad_empty_or_missing_file_changes_nothing_and_shows_in_the_metrics() {
    let file = NamedTempFile::new().unwrap();
    write_key(&file, OLD);
    let service = Service::start(&[("api_keys_file", name_of(&file))]).await;
    let has_failed = async || {
        let metrics = Answer::to(service.request(Method::GET, "/metrics").bearer_auth(OLD)).await.text();
        metrics.contains(r#"robotsd_reload_failed{file="keys"} 1"#)
    };
    assert!(!has_failed().await);
    let half_good = format!("fleet:crawler:{NEW}\nhunter2\n");
    for (text, cause) in [(Some(half_good.as_str()), "key 2"), (Some("# none\n"), "no key"), (None, "cannot read")] {
        match text {
            Some(text) => std::fs::write(&file, text).unwrap(),
            None => std::fs::remove_file(&file).unwrap(),
        }
        service.signal("HUP");
        wait_for_log(&service, cause).await;
        assert_eq!([status(&service, OLD).await, status(&service, NEW).await], [200, 401]);
        assert!(has_failed().await);
    }
    write_key(&file, OLD);
    eventually("the file is good again", async || !has_failed().await).await;
    assert!(!service.log().contains("hunter2") && !service.log().contains(NEW));
}

#[tokio::test]
#[cfg(unix)]
async fn sighup_reloads_an_unchanged_file_and_never_ends_the_service() {
    let file = NamedTempFile::new().unwrap();
    write_key(&file, OLD);
    let with_file = Service::start(&[("api_keys_file", name_of(&file))]).await;
    with_file.signal("HUP");
    wait_for_log(&with_file, "reloaded the keys").await;

    let without = Service::start(&[]).await;
    without.signal("HUP");
    wait_for_log(&without, "received SIGHUP").await;
    assert_eq!(without.get("/healthz", &[]).await.status, 200);
}

#[tokio::test]
async fn a_call_in_progress_keeps_the_key_that_it_was_admitted_with() {
    let file = NamedTempFile::new().unwrap();
    write_key(&file, OLD);
    let service = Service::start(&[("api_keys_file", name_of(&file))]).await;
    let site = Site::new(Reply::ok(RULES).after(4000));
    let question = serde_json::json!({"agent": "OwlBot", "urls": [site.url("/")]});
    let call = Answer::to(service.request(Method::POST, "/v1/permits").bearer_auth(OLD).json(&question));
    let rotate = async {
        eventually("the fetch", async || site.hits() == 1).await;
        write_key(&file, NEW);
        wait_for_log(&service, "reloaded the keys").await;
    };
    crate::assert_has!(tokio::join!(call, rotate).0.json(), {"results": [{"verdict": "allow"}]});
    let metrics = Answer::to(service.request(Method::GET, "/metrics").bearer_auth(NEW)).await.text();
    assert!(metrics.contains(r#"robotsd_permits_total{key="fleet"} 1"#));
}

fn new_certificate() -> CertifiedKey<KeyPair> {
    rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap()
}

/// Whether a new connection is answered, for a client that trusts only `trusted`.
async fn is_served_with(service: &Service, trusted: &CertifiedKey<KeyPair>) -> bool {
    let client = Client::builder().no_proxy().tls_certs_only([Certificate::from_der(trusted.cert.der()).unwrap()]);
    let Ok(answer) = client.build().unwrap().get(format!("{}/healthz", service.url)).send().await else { return false };
    // Under HTTP/2, actix-web would neither cancel the call of a client that hangs up nor close idle connections.
    assert_eq!((answer.status().as_u16(), answer.version()), (200, Version::HTTP_11));
    true
}

#[tokio::test]
async fn a_new_certificate_is_served_once_its_key_has_arrived_too() {
    let (old, new) = (new_certificate(), new_certificate());
    let (certificate, key) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
    std::fs::write(&certificate, format!("\u{feff}{}", old.cert.pem().replace('\n', "\r\n"))).unwrap();
    std::fs::write(&key, old.signing_key.serialize_pem()).unwrap();
    let service = Service::start(&[("tls_cert_file", name_of(&certificate)), ("tls_key_file", name_of(&key))]).await;
    assert!(service.url.starts_with("https://") && is_served_with(&service, &old).await);
    assert!(service.client.get(service.url.replace("https", "http")).send().await.is_err());

    std::fs::write(&certificate, new.cert.pem()).unwrap();
    wait_for_log(&service, "is not the key of the first certificate").await;
    assert!(is_served_with(&service, &old).await);

    std::fs::write(&key, new.signing_key.serialize_pem()).unwrap();
    wait_for_log(&service, "reloaded the certificate").await;
    assert!(is_served_with(&service, &new).await && !is_served_with(&service, &old).await);

    #[cfg(target_os = "linux")]
    for (trusted, is_ready) in [(certificate.path(), true), (key.path(), false)] {
        let mut ready = program();
        ready.arg("ready").env("ROBOTSD_URL", &service.url).env("SSL_CERT_FILE", trusted);
        assert_eq!(ready.output().unwrap().status.success(), is_ready);
    }
}
