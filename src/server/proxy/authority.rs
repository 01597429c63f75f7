//! The proxy's certificate authority, and the certificates that it shows to clients in the sites' place.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use moka::sync::Cache;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const AUTHORITY_LIFETIME: Duration = DAY.saturating_mul(3650);
const LEAF_LIFETIME: Duration = DAY.saturating_mul(30);
/// A certificate starts this long before it is made, for clients whose clocks are behind.
const BACKDATING: Duration = DAY.saturating_mul(2);
const MAX_CACHED_LEAVES: u64 = 4096;

pub struct Authority {
    certificate: CertificateDer<'static>,
    issuer: Issuer<'static, KeyPair>,
    leaves: Cache<String, Arc<ServerConfig>>,
}

impl Authority {
    /// Reads a PEM file that holds the certificate and its key, and makes it first if there is none.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        if !path.try_exists()? {
            create(path).context("it cannot be created")?;
        }
        let bytes = std::fs::read(path)?;
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&path.metadata()?) & 0o044 != 0 {
            tracing::warn!(file = %path.display(), "other users can read the proxy's private key; chmod 600 the file");
        }
        Self::from_pem(encoding_rs::UTF_8.decode(&bytes).0.as_bytes())
    }

    /// No error repeats the text, since it holds the key.
    fn from_pem(pem: &[u8]) -> anyhow::Result<Self> {
        let certificate = CertificateDer::from_pem_slice(pem).ok().context("it holds no PEM certificate")?;
        let key = PrivateKeyDer::from_pem_slice(pem).ok();
        let key = key.context("it holds no unencrypted PEM private key; put the key after the certificate")?;
        let key = KeyPair::try_from(&key).context("its key is of a kind that is not supported")?;

        let (_, fields) = x509_parser::parse_x509_certificate(&certificate).context("its certificate is malformed")?;
        ensure!(fields.is_ca(), "its certificate is not that of an authority (CA:TRUE)");
        ensure!(
            fields.public_key().subject_public_key.data == key.public_key_raw(),
            "its key does not belong to its first certificate"
        );
        let validity = fields.validity();
        ensure!(
            validity.is_valid(),
            "its certificate is valid only from {} to {}; remove the file to get a new one",
            validity.not_before,
            validity.not_after
        );
        let issuer = Issuer::from_ca_cert_der(&certificate, key).context("its certificate is not supported")?;
        let leaves = Cache::builder().max_capacity(MAX_CACHED_LEAVES).time_to_live(DAY).build();
        Ok(Self { certificate, issuer, leaves })
    }

    /// The certificate alone. It is encoded anew, so that nothing else of the file can be served.
    pub fn certificate_pem(&self) -> String {
        let lines: Vec<String> = self.certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
    }

    /// How to answer a TLS client that wants `host`.
    pub fn tls_config(&self, host: &str) -> anyhow::Result<Arc<ServerConfig>> {
        if let Some(config) = self.leaves.get(host) {
            return Ok(config);
        }
        let config = Arc::new(self.issue(host)?);
        self.leaves.insert(host.to_owned(), config.clone());
        Ok(config)
    }

    /// Python 3.13 and later refuse a certificate without the authority's key identifier.
    fn issue(&self, host: &str) -> anyhow::Result<ServerConfig> {
        let names = vec![host.trim_matches(['[', ']']).to_owned()];
        let mut params = certificate_params("A site behind robotsd", names, LEAF_LIFETIME)?;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &self.issuer)?.into(), self.certificate.clone()];

        let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key.into())?;
        // The default store of sessions would take most of the cache's memory, and resuming saves only one signature.
        config.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(config)
    }
}

/// rcgen derives a serial number from the public key, which is new for each certificate.
fn certificate_params(subject: &str, names: Vec<String>, lifetime: Duration) -> anyhow::Result<CertificateParams> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, subject);
    params.not_before = (SystemTime::now() - BACKDATING).into();
    params.not_after = (SystemTime::now() + lifetime).into();
    Ok(params)
}

fn create(path: &Path) -> anyhow::Result<()> {
    // A client that trusts two deployments tells their authorities apart by name.
    let subject = format!("robotsd proxy {:08x}", fastrand::u32(..));
    let mut params = certificate_params(&subject, Vec::new(), AUTHORITY_LIFETIME)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let key = KeyPair::generate()?;
    let pem = params.self_signed(&key)?.pem() + &key.serialize_pem();

    // Only its owner can read a temporary file, and it gets its name only when it is whole.
    let path = std::path::absolute(path)?;
    let folder = path.parent().context("it has no folder")?;
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(pem.as_bytes())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(&path) {
        Ok(_) => tracing::info!(file = %path.display(), "made a certificate authority for the proxy"),
        // Another replica that shares the folder was quicker.
        Err(failure) if failure.error.kind() == std::io::ErrorKind::AlreadyExists => {}
        Err(failure) => return Err(failure.error.into()),
    }
    Ok(())
}
