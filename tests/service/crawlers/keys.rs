//! Making signing keys and publishing them.

use serde_json::Value;

use crate::support::{CRAWLERS, CrawlersFile, Service, program};

const DIRECTORY: &str = "/.well-known/http-message-signatures-directory";

fn key_ids(directory: &Value) -> Vec<&str> {
    directory["keys"].as_array().unwrap().iter().map(|key| key["kid"].as_str().unwrap()).collect()
}

#[test]
fn a_new_key_is_private_and_never_replaces_a_file() {
    let file = CrawlersFile::new(CRAWLERS);
    let path = file.beside("news.pem");
    let key = std::fs::read(&path).unwrap();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);
    let again = program().arg("keygen").arg(&path).output().unwrap();
    assert_eq!(again.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&again.stderr).contains("exists"));
    assert_eq!(std::fs::read(&path).unwrap(), key);
    assert_ne!(file.make_key("second.pem"), file.key_id);
}

#[tokio::test]
async fn anyone_gets_the_directory_and_the_command_writes_the_same_keys() {
    let file = CrawlersFile::new(CRAWLERS.replace("signing_key", "other_keys = ['old.pem', 'news.pem']\nsigning_key"));
    let mut ids = [file.make_key("old.pem"), file.key_id.clone()];
    ids.sort();
    let service = Service::start(&[file.setting(), ("api_keys", "ops:admin:a-secret-of-enough-length")]).await;
    let answer = service.get(DIRECTORY, &[]).await;
    assert_eq!(answer.headers["content-type"], "application/http-message-signatures-directory+json");
    assert_eq!(key_ids(&answer.json()), ids);
    assert!(!answer.text().contains("\"d\""));

    let mut command = program();
    command.args(["key-directory", "--crawlers-file", &file.path, "--output"]).arg(file.beside("site"));
    assert!(command.output().unwrap().status.success());
    assert_eq!(std::fs::read(file.beside("site/http-message-signatures-directory")).unwrap(), answer.bytes);
}

#[tokio::test]
async fn crawlers_share_a_directory_only_if_they_publish_at_one_address() {
    let signing = |name: &str, url: &str| {
        format!("[[crawler]]\nname='{name}'\nuser_agent='{name}'\nsigning_key='{name}.pem'\nsignature_agent='{url}'\n")
    };
    let same = signing("same", &format!("https://bot.example{DIRECTORY}"));
    let file = CrawlersFile::new([CRAWLERS, &same, &signing("apart", "https://apart.example")].concat());
    let mut shared_ids = [file.make_key("same.pem"), file.key_id.clone()];
    shared_ids.sort();
    let apart_id = file.make_key("apart.pem");
    let service = Service::start(&[file.setting()]).await;
    assert_eq!(key_ids(&service.get(DIRECTORY, &[("agent", "NewsBot")]).await.json()), shared_ids);
    assert_eq!(key_ids(&service.get(DIRECTORY, &[("agent", "Apart")]).await.json()), [apart_id]);
    service.get(DIRECTORY, &[]).await.is_problem(400, "several addresses");
    service.get(DIRECTORY, &[("agent", "ImageBot")]).await.is_problem(404, "no signing_key");
    Service::start(&[]).await.get(DIRECTORY, &[]).await.is_problem(404, "ROBOTSD_CRAWLERS_FILE");
}
