//! The database's URL, and readiness when the database takes no writes.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::assert_has;
use crate::support::*;

/// Makes Postgres read-only, as a standby is, or keeps the SQLite file from growing, as a full disk does.
#[cfg(target_os = "linux")]
pub async fn refuse_writes(service: &Service, refuses: bool) {
    let database = &service.database;
    if database.is_postgres() {
        let name = &database.url.path()[1..];
        let alter =
            format!("BEGIN READ WRITE; ALTER DATABASE {name} SET default_transaction_read_only = {refuses}; COMMIT");
        database.execute(&alter).await;
        let own = "datname = current_database() AND application_name = 'robotsd'";
        database.execute(&format!("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {own}")).await;
        eventually("new connections", async || service.get("/v1/fetches", &[]).await.status == 200).await;
    } else {
        let bytes = if refuses { 4096 } else { rlimit::INFINITY };
        rlimit::prlimit(service.pid() as i32, rlimit::Resource::FSIZE, Some((bytes, rlimit::INFINITY)), None).unwrap();
    }
}

fn refusal(database: &Arc<Database>, url: &str) -> String {
    let output = Service::stopped(database.clone(), &[("database_url", url)]).command().output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_service_is_not_ready_while_its_database_takes_no_writes() {
    let (site, service) = (Site::new(RULES), Service::start(&[]).await);
    service.check(&site.origin).await;
    refuse_writes(&service, true).await;
    // Several failed checks in a row, so that this is not just the moment of reconnecting.
    let failures = service.metric("store_failures_total").await;
    eventually("failed checks", async || service.metric("store_failures_total").await >= failures + 4).await;
    service.get("/readyz", &[]).await.is_problem(503, "read-only or full");
    assert_has!(service.check(&site.url("/cart")).await, {"reason": "rule"});
    refuse_writes(&service, false).await;
    eventually("readiness", async || service.get("/readyz", &[]).await.status == 200).await;
}

#[test]
fn a_parameter_that_cannot_be_honoured_is_refused_by_name_and_no_secret_is_shown() {
    let database = Arc::new(Database::sqlite());
    for (url, naming) in [
        ("postgres://me@127.0.0.1:0/a?sslpassword=hunter2", "parameter sslpassword"),
        ("postgres://me@127.0.0.1:0/a?password=hunter2&channel_binding=require", "parameter channel_binding"),
        ("postgres://me@127.0.0.1:0/a?target_session_attrs=read-write", "parameter target_session_attrs"),
        ("postgres://me@127.0.0.1:0/a?sslmode=hunter2", "sslmode"),
        ("postgres://me@127.0.0.1:0/a?sslmode=require&sslrootcert=system", "verify-full"),
        ("postgres://me@127.0.0.1:0/a?password=a&hunter2", "percent escape"),
        ("postgres://localhost:0/hunter2@127.0.0.1:0/a", "percent escape"),
        ("postgres://localhost:0?hunter2@127.0.0.1:0/a", "percent escape"),
        ("postgres://me@127.0.0.1:0/a?password=hunter2&gssencmode=disable", "cannot use the database"),
        (&format!("{}?mode=ro", database.url), "parameter mode"),
    ] {
        let message = refusal(&database, url);
        assert!(message.contains(naming) && !message.contains("hunter2"), "{url}: {message}");
    }
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

/// Puts TLS in front of Postgres, with a certificate for another name, and returns the new port.
async fn with_tls(postgres_port: u16, issuer: &CertifiedIssuer<'_, KeyPair>) -> u16 {
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["db.localhost".into()]).unwrap().signed_by(&key, issuer).unwrap();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], key.into());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let acceptor = acceptor.clone();
            tokio::spawn(async move {
                let _ssl_request = client.read_u64().await?;
                client.write_all(b"S").await?;
                let mut client = acceptor.accept(client).await?;
                let mut server = TcpStream::connect(("127.0.0.1", postgres_port)).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    port
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn a_root_certificate_is_checked_even_under_sslmode_require() {
    let database = Arc::new(Database::postgres().await);
    let (right, wrong) = (authority(), authority());
    let url = database.url_via(with_tls(database.url.port().unwrap(), &right).await);
    let trusting = |issuer: &CertifiedIssuer<'_, KeyPair>, mode: &str| {
        let path = database.folder.path().join("root.crt");
        std::fs::write(&path, issuer.pem()).unwrap();
        format!("{url}?sslmode={mode}&sslrootcert={}", path.display())
    };
    Service::on(database.clone(), &[("database_url", &format!("{url}?sslmode=require"))]).await;
    Service::on(database.clone(), &[("database_url", &trusting(&right, "require"))]).await;
    assert!(refusal(&database, &trusting(&wrong, "require")).contains("certificate"));
    assert!(refusal(&database, &trusting(&right, "verify-full")).contains("certificate"));
    assert!(refusal(&database, &format!("{url}?sslrootcert=system")).contains("certificate"));
}
