//! The list of public keys that verifiers fetch (section 5.5 of the draft).

use serde::Serialize;
use sfv::{ItemSerializer, key_ref, string_ref};
use url::Url;

use super::message::{self, Component};
use super::{SignatureHeader, SigningKey, Validity, authority_of};
use crate::base::digest::Digest;
use crate::base::time::{Millis, Moment};

const DIRECTORY_MEDIA_TYPE: &str = "application/http-message-signatures-directory+json";

/// The keys of all crawlers that publish at one URL.
pub struct KeyDirectory<'a> {
    pub url: &'a Url,
    keys: Vec<&'a SigningKey>,
}

/// The answer to a request for a directory.
pub struct SignedDirectory {
    pub headers: Vec<SignatureHeader>,
    pub body: String,
}

#[derive(Serialize)]
struct KeySet<'a> {
    keys: Vec<PublicKey<'a>>,
}

#[derive(Serialize)]
struct PublicKey<'a> {
    kty: &'static str,
    crv: &'static str,
    kid: &'a str,
    x: &'a str,
    r#use: &'static str,
}

impl<'a> KeyDirectory<'a> {
    pub fn new(url: &'a Url, mut keys: Vec<&'a SigningKey>) -> Self {
        keys.sort_by(|a, b| a.id().cmp(b.id()));
        keys.dedup_by(|a, b| a.id() == b.id());
        Self { url, keys }
    }

    /// Each key signs the body and the host of [`Self::url`], so that no other host can claim the keys with a copy.
    pub fn sign(&self, now: Moment, lifetime: Millis) -> SignedDirectory {
        let body = self.body();
        let digest = format!("sha-256={}", ItemSerializer::new(&Digest::of(body.as_bytes()).0).finish());
        let of_request = Some((key_ref("req"), true.into()));
        let components = [
            Component { name: "@authority", parameter: of_request, value: authority_of(self.url) },
            Component::new("content-digest", &digest),
        ];
        let validity = Validity { created: now, expires: now + lifetime };
        let mut inputs = Vec::new();
        let mut values = Vec::new();
        for (number, key) in (1..).zip(&self.keys) {
            let parameters = [
                validity.created(),
                validity.expires(),
                (key_ref("keyid"), string_ref(key.id()).into()),
                (key_ref("tag"), string_ref("http-message-signatures-directory").into()),
            ];
            let signature = message::sign(key, &format!("sig{number}"), &components, &parameters);
            inputs.push(signature.input);
            values.push(signature.value);
        }
        let headers = vec![
            SignatureHeader::new("Content-Type", DIRECTORY_MEDIA_TYPE.to_owned()),
            SignatureHeader::new("Content-Digest", digest),
            SignatureHeader::new("Signature-Input", inputs.join(", ")),
            SignatureHeader::new("Signature", values.join(", ")),
        ];
        SignedDirectory { headers, body }
    }

    fn body(&self) -> String {
        let keys = self.keys.iter().map(|key| PublicKey {
            kty: "OKP",
            crv: "Ed25519",
            kid: key.id(),
            x: key.public(),
            r#use: "sig",
        });
        serde_json::to_string(&KeySet { keys: keys.collect() }).expect("keys are plain data")
    }
}
