use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};

use super::echo;
use crate::support::{Database, HttpSite, Protocol, Proxy, Service};

fn failure_to_start(settings: &[(&str, &str)]) -> String {
    let output = Service::stopped(Arc::new(Database::sqlite()), settings).command().output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn the_authority_is_made_once_and_its_key_stays_private() {
    let mut proxy = Proxy::start(&[]).await;
    let path = proxy.service.settings["proxy_ca_file"].clone();
    assert_eq!(std::fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!proxy.certificate_pem.contains("PRIVATE") && !proxy.service.log().contains("PRIVATE"));
    proxy.service.restart().await;
    assert_eq!(proxy.service.get("/proxy-ca.pem", &[]).await.text(), proxy.certificate_pem);
}

#[tokio::test]
async fn its_certificates_are_valid_for_an_address_and_for_a_long_name() {
    let proxy = Proxy::start(&[]).await;
    for host in ["127.0.0.1".to_owned(), format!("{0}.{0}.localhost", "a".repeat(60))] {
        proxy.tls_tunnel(&format!("https://{host}:443/")).await;
    }
}

#[tokio::test]
async fn an_authority_of_your_own_is_used_however_its_file_was_saved() {
    let made = Proxy::start(&[]).await;
    let pem = std::fs::read_to_string(&made.service.settings["proxy_ca_file"]).unwrap();
    let (certificate, key) = pem.split_at(pem.find("-----BEGIN PRIVATE").unwrap());
    let windows = format!("\u{FEFF}{}", pem.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let site = HttpSite::new(Protocol::Https, echo);
    let file = tempfile::NamedTempFile::new().unwrap();
    for saved in [format!("Bag Attributes\n{key}\n{}", certificate.trim_end()).into_bytes(), windows.into(), utf16] {
        std::fs::write(&file, saved).unwrap();
        let proxy = Proxy::start(&[("proxy_ca_file", file.path().to_str().unwrap())]).await;
        assert_eq!(proxy.certificate_pem, made.certificate_pem);
        assert_eq!(proxy.get(&site.url("/")).await.status, 200);
    }
}

#[test]
fn an_unusable_authority_stops_the_start_and_is_left_as_it_is() {
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::default();
    let leaf = params.self_signed(&key).unwrap().pem();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = params.self_signed(&key).unwrap().pem();
    params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let expired = params.self_signed(&key).unwrap().pem();
    let file = tempfile::NamedTempFile::new().unwrap();
    for (pem, cause) in [
        (key.serialize_pem(), "no PEM certificate"),
        (authority.clone(), "private key"),
        (leaf + &key.serialize_pem(), "CA:TRUE"),
        (expired + &key.serialize_pem(), "valid only"),
        (authority + &KeyPair::generate().unwrap().serialize_pem(), "does not belong"),
    ] {
        std::fs::write(&file, &pem).unwrap();
        let log =
            failure_to_start(&[("proxy_listen", "127.0.0.1:0"), ("proxy_ca_file", file.path().to_str().unwrap())]);
        assert!(log.contains(cause) && log.contains("ROBOTSD_PROXY_CA_FILE") && !log.contains("BEGIN"), "{log}");
        assert_eq!(std::fs::read_to_string(&file).unwrap(), pem);
    }
}

#[test]
fn without_keys_the_proxy_listens_only_on_loopback() {
    let log = failure_to_start(&[("proxy_listen", "0.0.0.0:0"), ("no_auth", "true")]);
    assert!(log.contains("ROBOTSD_PROXY_LISTEN") && log.contains("ROBOTSD_API_KEYS"), "{log}");
}
