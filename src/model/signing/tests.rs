//! The vectors are those of draft-ietf-webbotauth-httpsig-protocol-01, appendix E.2.

use aws_lc_rs::signature::Ed25519KeyPair;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::*;

const CREATED: Moment = Moment(1_735_689_600_000);

fn signer(form: SignatureForm) -> Signer {
    let seed = BASE64_URL_SAFE_NO_PAD.decode("n4Ni-HpISpVObnQMW0wOhCKROaIKqKtW_2ZYb2p9KcU").unwrap();
    let key = SigningKey::new(Ed25519KeyPair::from_seed_unchecked(&seed).unwrap());
    Signer { key, other_keys: Vec::new(), agent: SignatureAgent::parse("https://signature-agent.test", form).unwrap() }
}

fn request_headers(form: SignatureForm, expires: i64, nonce: &str) -> Vec<SignatureHeader> {
    let validity = Validity { created: CREATED, expires: Moment(expires * SECOND) };
    signer(form).headers("sig2", vec![Component::new("@authority", "example.com")], &validity, nonce)
}

#[test]
fn the_published_request_in_the_dictionary_form_is_reproduced() {
    let nonce = "n9p433xm+NJ3ph3upfBIGmsuwHw387YV7Q/F+6BSpGCVjYCqQw6rznNA8PVVLySrAWsv0hQtFioQb6E1YsauiA==";
    let headers = request_headers(SignatureForm::Dictionary, 4_889_289_600, nonce);
    assert_eq!(headers[0].value, r#"sig2="https://signature-agent.test""#);
    assert_eq!(
        headers[2].value,
        "sig2=:CGokAoY/FrPpyuzTe1Fb2kLTAH9Idw6qSFd1+D77r1firsMRCxeuLu5e6O+ek3zQgDMAzjiXtLVfqE00xnABCQ==:"
    );
}

#[test]
fn the_published_request_in_the_string_form_is_reproduced() {
    let nonce = "e8N7S2MFd/qrd6T2R3tdfAuuANngKI7LFtKYI/vowzk4lAZYadIX6wW25MwG7DCT9RUKAJ0qVkU0mEeLElW1qg==";
    let headers = request_headers(SignatureForm::String, 1_735_693_200, nonce);
    assert_eq!(headers[0].value, r#""https://signature-agent.test""#);
    assert_eq!(
        headers[2].value,
        "sig2=:jdq0SqOwHdyHr9+r5jw3iYZH6aNGKijYp/EstF4RQTQdi5N5YYKrD+mCT1HA1nZDsi6nJKuHxUi/5Syp3rLWBA==:"
    );
}

#[test]
fn the_published_directory_is_reproduced() {
    let signer = signer(SignatureForm::String);
    let directory = KeyDirectory::new(signer.agent.directory_url(), vec![&signer.key]);
    let headers = directory.sign(CREATED, Moment(4_889_289_600_000) - CREATED).headers;
    assert_eq!(headers[1].value, "sha-256=:CADMT2aBdV/rqQr/NIru64ERQkCobVvllA4V0fLFDu0=:");
    assert_eq!(
        headers[3].value,
        "sig1=:l6P8R67tm3kujAxbHWio7ll01qrEZ0dKD/WWlGhNYEmTnFZM8Wt0VQ9zqGfvo7T/UMkBxsigzChM1Gpz7gOVBg==:"
    );
}

#[test]
fn the_signed_path_is_the_callers_unless_a_client_must_change_it() {
    for (url, path) in [
        ("https://user:secret@A.example:443/a%7e?x='{}'#top", "/a%7e?x='{}'"),
        ("https://a.example", "/"),
        ("https://a.example?next=/b", "/?next=/b"),
        ("https://a.example/a/../b", "/b"),
        ("https://a.example/é b", "/%C3%A9%20b"),
    ] {
        assert_eq!(path_as_sent(&Url::parse(url).unwrap(), written_path(url)), path, "{url}");
    }
}
