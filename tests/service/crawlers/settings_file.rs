//! Reading the file of crawlers.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};

use crate::support::{CRAWLERS, CrawlersFile, Database, Service};

/// What a service that cannot start says.
async fn refusal(setting: (&str, &str)) -> String {
    let service = Service::stopped(Database::new().await.into(), &[setting]);
    let mut command = tokio::process::Command::from(service.command());
    let output = tokio::time::timeout(std::time::Duration::from_secs(40), command.kill_on_drop(true).output());
    let output = output.await.expect("the service stops").unwrap();
    assert_eq!(output.status.code(), Some(2));
    String::from_utf8(output.stderr).unwrap()
}

/// The key of RFC 9421 B.1.4.
fn test_key_pem() -> String {
    let header = hex::decode("302e020100300506032b657004220420").unwrap();
    let seed = BASE64_URL_SAFE_NO_PAD.decode("n4Ni-HpISpVObnQMW0wOhCKROaIKqKtW_2ZYb2p9KcU").unwrap();
    let der = BASE64_STANDARD.encode([header, seed].concat());
    format!("-----BEGIN PRIVATE KEY-----\n{der}\n-----END PRIVATE KEY-----\n")
}

#[tokio::test]
async fn a_bad_file_stops_the_start_with_its_line_and_cause() {
    for (from, to, wanted) in [
        ("\"ImageBot\"", "'newsbot'", "line 8: name: newsbot is given twice"),
        ("\"ImageBot\"", "'ImageBot/1.0'", "line 8: name: give the name alone"),
        ("\"ImageBot\"", "ImageBot", "line 8: "),
        ("ImageBot/1.0", "ImageBot\\nX: y", "line 9: user_agent: it must be 1 to 512 printable"),
        ("user_agent = \"Image", "user-agent = \"Image", "line 9: unknown field `user-agent`"),
        ("\"https://bot.example\"", "'http://bot.example'", "line 5: signature_agent: it must be an https://"),
        ("signature_agent", "#", "line 4: signature_agent: it is missing"),
        ("signing_key", "#", "line 5: signing_key: it is missing"),
        ("signing_key", "signature_form = 'list'\nsigning_key", "line 4: unknown variant `list`"),
        ("news.pem", "SECRET", "line 4: signing_key: cannot read the key"),
        ("news.pem", "crawlers.toml", "no unencrypted PKCS #8 key"),
        ("news.pem", "ecdsa.pem", "not an Ed25519 key"),
        ("news.pem", "test.pem", "the test key of RFC 9421"),
        (CRAWLERS, "", "there is no [[crawler]]"),
    ] {
        let file = CrawlersFile::new(CRAWLERS.replace(from, to));
        std::fs::write(file.beside("ecdsa.pem"), rcgen::KeyPair::generate().unwrap().serialize_pem()).unwrap();
        std::fs::write(file.beside("test.pem"), test_key_pem()).unwrap();
        let message = refusal(file.setting()).await;
        assert!(message.contains("ROBOTSD_CRAWLERS_FILE") && message.contains(wanted), "{wanted}: {message}");
        assert!(!message.contains("SECRET"));
    }
}

#[tokio::test]
async fn a_bad_binding_stops_the_start_without_showing_the_secret() {
    for role in ["crawler=", "crawler=NewsBot+", "crawler=NewsBot,ImageBot"] {
        let message = refusal(("api_keys", &format!("news:{role}:SECRET-of-enough-length"))).await;
        assert!(message.contains("binding") && !message.contains("SECRET"), "{message}");
    }
}

#[tokio::test]
async fn files_that_were_saved_on_windows_read_the_same() {
    let utf16 = |text: &str| -> Vec<u8> {
        format!("\u{FEFF}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    let file = CrawlersFile::new(utf16(CRAWLERS));
    std::fs::write(file.beside("news.pem"), utf16(&std::fs::read_to_string(file.beside("news.pem")).unwrap())).unwrap();
    let service = Service::start(&[file.setting()]).await;
    assert!(service.get("/.well-known/http-message-signatures-directory", &[]).await.text().contains(&file.key_id));
}
