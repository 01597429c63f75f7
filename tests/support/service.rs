//! The built program, running on a free port.

use std::collections::BTreeMap;
use std::fs::File;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;

use reqwest::header::{AUTHORIZATION, HeaderMap};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{Database, eventually};

/// The program, with none of the caller's settings.
pub fn program() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_robotsd"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("ROBOTSD_")) {
        command.env_remove(name);
    }
    command
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, bytes: response.bytes().await.unwrap().into() }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.status < 300, "status {}: {}", self.status, self.text());
        serde_json::from_slice(&self.bytes).unwrap()
    }

    #[track_caller]
    pub fn is_problem(&self, status: u16, naming: &str) {
        assert_eq!(
            (self.status, self.headers["content-type"].to_str().unwrap()),
            (status, "application/problem+json"),
            "{}",
            self.text()
        );
        let problem: Value = serde_json::from_slice(&self.bytes).unwrap();
        assert!(problem["detail"].as_str().unwrap().contains(naming), "{problem} does not name {naming}");
    }
}

pub struct Service {
    pub url: String,
    pub client: Client,
    pub settings: BTreeMap<String, String>,
    process: Option<Child>,
    log: NamedTempFile,
    pub database: Arc<Database>,
}

impl Service {
    /// Starts on a new database. `("ttl", "1s")` sets ROBOTSD_TTL.
    pub async fn start(settings: &[(&str, &str)]) -> Self {
        Self::on(Database::new().await, settings).await
    }

    pub async fn on(database: impl Into<Arc<Database>>, settings: &[(&str, &str)]) -> Self {
        let mut service = Self::stopped(database.into(), settings);
        service.restart().await;
        service
    }

    pub fn stopped(database: Arc<Database>, settings: &[(&str, &str)]) -> Self {
        let defaults =
            [("listen", "127.0.0.1:0"), ("allow_networks", "127.0.0.1/32"), ("database_url", database.url.as_str())];
        Self {
            url: String::new(),
            client: Client::builder().no_proxy().tls_certs_only([]).build().unwrap(),
            settings: defaults.iter().chain(settings).map(|&(name, value)| (name.into(), value.into())).collect(),
            process: None,
            log: NamedTempFile::new().unwrap(),
            database,
        }
    }

    /// Two services on one Postgres, or one on SQLite twice.
    pub async fn pair(settings: &[(&str, &str)]) -> (Arc<Self>, Arc<Self>) {
        let first = Arc::new(Self::start(settings).await);
        match first.database.is_postgres() {
            true => (first.clone(), Self::on(first.database.clone(), settings).await.into()),
            false => (first.clone(), first),
        }
    }

    pub fn command(&self) -> Command {
        let mut command = program();
        command
            .arg("serve")
            .envs(self.settings.iter().map(|(name, value)| (format!("ROBOTSD_{}", name.to_uppercase()), value)));
        command
    }

    /// [`Self::command`] under a hard limit on open files.
    pub fn command_with_open_files(&self, limit: usize) -> Command {
        self.in_place_of_program(self.command().get_program().as_ref(), limit)
    }

    /// Runs `program serve` with this service's settings, under a hard limit on open files.
    pub fn in_place_of_program(&self, program: &std::path::Path, open_files: usize) -> Command {
        let mut limited = Command::new("sh");
        limited.args(["-c", &format!("ulimit -n {open_files} && exec \"$0\" serve")]).arg(program);
        for (name, value) in self.command().get_envs() {
            match value {
                Some(value) => limited.env(name, value),
                None => limited.env_remove(name),
            };
        }
        limited
    }

    /// Kills the process, as `kill -9` does, and starts it again.
    pub async fn restart(&mut self) {
        self.launch(self.command()).await;
    }

    /// Restarts with a clock that is off by `offset`, such as `+365d`. It needs the package faketime.
    pub async fn restart_with_clock(&mut self, offset: &str) {
        // The faketime program would run the service as a child that outlives it, so only its library is used.
        let library = Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output().unwrap();
        let mut command = self.command();
        command.env("LD_PRELOAD", String::from_utf8(library.stdout).unwrap().trim());
        command.env("FAKETIME_TIMESTAMP_FILE", self.clock_file()).env("FAKETIME_NO_CACHE", "1");
        command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        self.kill();
        self.set_clock(offset);
        self.launch(command).await;
    }

    /// Steps the clock of a service that [`Self::restart_with_clock`] started.
    pub fn set_clock(&self, offset: &str) {
        // A rename keeps the service from reading half a file.
        let next = self.clock_file().with_added_extension("next");
        std::fs::write(&next, offset).unwrap();
        std::fs::rename(next, self.clock_file()).unwrap();
    }

    fn clock_file(&self) -> std::path::PathBuf {
        self.database.folder.path().join(self.log.path().file_name().unwrap()).with_added_extension("clock")
    }

    pub async fn launch(&mut self, mut command: Command) {
        self.kill();
        self.process =
            Some(command.stdout(Stdio::null()).stderr(File::create(self.log.path()).unwrap()).spawn().unwrap());
        eventually("the service listens", async || {
            let log = self.log();
            assert!(self.process.as_mut().unwrap().try_wait().unwrap().is_none(), "the service ended: {log}");
            let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            lines.find_map(|line| line["url"].as_str().map(String::from)).map(|url| self.url = url).is_some()
        })
        .await;
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = (process.kill(), process.wait());
        }
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    pub fn signal(&self, name: &str) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.pid())]).status().unwrap().success());
    }

    pub async fn exit(&mut self) -> ExitStatus {
        let process = self.process.as_mut().unwrap();
        eventually("the service ends", async || process.try_wait().unwrap().is_some()).await;
        process.wait().unwrap()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    /// Sends this secret with every later call.
    pub fn use_key(&mut self, secret: &str) {
        let headers = HeaderMap::from_iter([(AUTHORIZATION, format!("Bearer {secret}").parse().unwrap())]);
        self.client = Client::builder().no_proxy().tls_certs_only([]).default_headers(headers).build().unwrap();
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub async fn get(&self, path: &str, query: &[(&str, &str)]) -> Answer {
        Answer::to(self.request(Method::GET, path).query(query)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::DELETE, path)).await
    }

    pub async fn check(&self, url: &str) -> Value {
        self.check_with(url, &[]).await
    }

    pub async fn check_with(&self, url: &str, more: &[(&str, &str)]) -> Value {
        self.get("/v1/check", &[&[("url", url), ("agent", "OwlBot")], more].concat()).await.json()
    }

    /// The `results` of a call whose body is `body` with an agent added.
    pub async fn results(&self, path: &str, mut body: Value) -> Value {
        body.as_object_mut().unwrap().entry("agent").or_insert("OwlBot".into());
        self.post(path, body).await.json()["results"].take()
    }

    pub async fn check_all(&self, urls: &[String]) -> Vec<Value> {
        serde_json::from_value(self.results("/v1/check", json!({"urls": urls})).await).unwrap()
    }

    pub async fn permit(&self, url: &str) -> Value {
        self.results("/v1/permits", json!({"urls": [url]})).await[0].take()
    }

    pub async fn release(&self, permits: Value) -> Value {
        self.post("/v1/permits/release", json!({"permits": permits})).await.json()["results"].take()
    }

    /// Makes an override of `fields` and a note.
    pub async fn add_override(&self, mut fields: Value) -> Value {
        fields["note"] = "agreed by mail".into();
        self.post("/v1/overrides", fields).await.json()
    }

    /// Refreshes as soon as the service permits.
    pub async fn refresh(&self, url: &str) -> Value {
        let mut answer = None;
        eventually("a refresh", async || {
            answer.insert(self.post("/v1/robots/refresh", json!({"url": url})).await).status != 429
        })
        .await;
        answer.unwrap().json()
    }

    pub async fn records(&self, url: &str) -> Value {
        self.get("/v1/fetches", &[("url", url)]).await.json()["items"].take()
    }

    /// The sum of the metrics whose lines start with `robotsd_` and `name`.
    pub async fn metric(&self, name: &str) -> u64 {
        let (text, name) = (self.get("/metrics", &[]).await.text(), format!("robotsd_{name}"));
        text.lines()
            .filter(|line| line.starts_with(&name))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("the service's log:\n{}", self.log());
        }
    }
}
