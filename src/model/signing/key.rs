//! An Ed25519 private key.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair, Signature};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;

use crate::base::digest::Digest;

/// The public half of the key in RFC 9421 B.1.4, whose private half everyone knows.
const TEST_KEY: &str = "JrQLj5P_89iXES9-vFgrIy29clF9CC_oPPsw3c5D0bs";

/// Why a file is no signing key. No message repeats its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("it holds no unencrypted PKCS #8 key in PEM (BEGIN PRIVATE KEY); `robotsd keygen` makes one")]
    NotPkcs8,
    #[error("its key is not an Ed25519 key; `robotsd keygen` makes one")]
    OtherKind,
    #[error("it holds the test key of RFC 9421, with which anyone can sign; `robotsd keygen` makes a secret one")]
    TestKey,
}

pub struct SigningKey {
    pair: Ed25519KeyPair,
    public: String,
    id: String,
}

impl SigningKey {
    /// A new key, as the text of its file.
    pub fn generate_pem() -> String {
        let der = Ed25519KeyPair::generate().and_then(|pair| pair.to_pkcs8v1()).expect("a key can be made");
        format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", BASE64_STANDARD.encode(der))
    }

    pub fn from_pem(pem: &str) -> Result<Self, KeyError> {
        let der = PrivatePkcs8KeyDer::from_pem_slice(pem.as_bytes()).map_err(|_| KeyError::NotPkcs8)?;
        let key = Self::new(Ed25519KeyPair::from_pkcs8(der.secret_pkcs8_der()).map_err(|_| KeyError::OtherKind)?);
        if key.public == TEST_KEY { Err(KeyError::TestKey) } else { Ok(key) }
    }

    pub(super) fn new(pair: Ed25519KeyPair) -> Self {
        let public = BASE64_URL_SAFE_NO_PAD.encode(pair.public_key());
        let members = format!(r#"{{"crv":"Ed25519","kty":"OKP","x":"{public}"}}"#);
        let id = BASE64_URL_SAFE_NO_PAD.encode(Digest::of(members.as_bytes()).0);
        Self { pair, public, id }
    }

    /// The thumbprint by which signatures name it (RFC 7638).
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The public half, as the `x` of a JSON Web Key (RFC 8037 2).
    pub(super) fn public(&self) -> &str {
        &self.public
    }

    pub(super) fn sign(&self, message: &[u8]) -> Signature {
        self.pair.sign(message)
    }
}
