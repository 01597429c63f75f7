//! A file of crawlers, with keys beside it.

use std::path::PathBuf;

use tempfile::TempDir;

use super::program;

/// NewsBot signs its requests, and ImageBot only has a User-Agent of its own.
pub const CRAWLERS: &str = r#"[[crawler]]
name = "NewsBot"
user_agent = "NewsBot/2.0 (+https://bot.example/news)"
signing_key = "news.pem"
signature_agent = "https://bot.example"

[[crawler]]
name = "ImageBot"
user_agent = "ImageBot/1.0"
"#;

pub struct CrawlersFile {
    pub path: String,
    /// The id of `news.pem`.
    pub key_id: String,
    folder: TempDir,
}

impl CrawlersFile {
    pub fn new(text: impl AsRef<[u8]>) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("crawlers.toml").to_str().unwrap().to_owned();
        std::fs::write(&path, text).unwrap();
        let mut file = Self { path, key_id: String::new(), folder };
        file.key_id = file.make_key("news.pem");
        file
    }

    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Returns the key's id.
    pub fn make_key(&self, name: &str) -> String {
        let output = program().arg("keygen").arg(self.beside(name)).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn setting(&self) -> (&str, &str) {
        ("crawlers_file", &self.path)
    }
}
