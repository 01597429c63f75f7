//! The certificate with which the API is served.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use arc_swap::ArcSwap;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use super::reload::{Reloader, WatchedFiles};
use super::settings::read_text;

pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// What new connections are shown.
#[derive(Debug)]
struct CurrentCertificate(ArcSwap<CertifiedKey>);

impl ResolvesServerCert for CurrentCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.load_full())
    }
}

impl TlsFiles {
    /// A configuration whose certificate `reloader` keeps up to date.
    pub fn server_config(self, reloader: &mut Reloader) -> anyhow::Result<ServerConfig> {
        let watched = WatchedFiles::new(vec![self.certificate.clone(), self.key.clone()]);
        let current = Arc::new(CurrentCertificate(ArcSwap::new(self.read()?)));
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(current.clone());
        reloader.add("certificate", watched, move || self.read().map(|read| current.0.store(read)));
        Ok(config)
    }

    /// No error repeats the text of a file, since either may hold the key.
    fn read(&self) -> anyhow::Result<Arc<CertifiedKey>> {
        let chain = read_certificates(&self.certificate).context("ROBOTSD_TLS_CERT_FILE")?;
        let key = read_private_key(&self.key).context("ROBOTSD_TLS_KEY_FILE")?;
        let pair = CertifiedKey::from_der(chain, key, &aws_lc_rs::default_provider());
        pair.map(Arc::new).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                anyhow!("ROBOTSD_TLS_KEY_FILE is not the key of the first certificate in ROBOTSD_TLS_CERT_FILE")
            }
            error => anyhow!("ROBOTSD_TLS_CERT_FILE and ROBOTSD_TLS_KEY_FILE cannot be used: {error}"),
        })
    }
}

/// The certificates of a PEM file, of which there is at least one.
pub fn read_certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let pem = read_text(path)?;
    let certificates: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::ok).collect();
    let certificates = certificates.filter(|certificates| !certificates.is_empty());
    certificates.with_context(|| format!("{} is not a PEM file of certificates", path.display()))
}

fn read_private_key(path: &Path) -> anyhow::Result<PrivateKeyDer<'static>> {
    let key = PrivateKeyDer::from_pem_slice(read_text(path)?.as_bytes()).ok();
    key.with_context(|| format!("{} holds no PEM private key, or one that needs a password", path.display()))
}
