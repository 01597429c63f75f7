//! A new database for each test: Postgres if ROBOTSD_TEST_POSTGRES names a server, and SQLite otherwise.

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;
use url::Url;

pub struct Database {
    pub url: Url,
    server: Option<Url>,
    pub folder: TempDir,
}

impl Database {
    pub async fn new() -> Self {
        if std::env::var_os("ROBOTSD_TEST_POSTGRES").is_some() { Self::postgres().await } else { Self::sqlite() }
    }

    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self { url: format!("sqlite://{}/robotsd.db", folder.path().display()).parse().unwrap(), server: None, folder }
    }

    pub async fn postgres() -> Self {
        let server =
            std::env::var("ROBOTSD_TEST_POSTGRES").expect("this needs Postgres; run it under scripts/with-postgres");
        let server: Url = server.parse().unwrap();
        let name = format!("robotsd_{:x}", fastrand::u64(..));
        execute(&server, &format!("CREATE DATABASE {name}")).await;
        Self { url: server.join(&name).unwrap(), server: Some(server), folder: TempDir::new().unwrap() }
    }

    pub fn is_postgres(&self) -> bool {
        self.server.is_some()
    }

    /// The same database behind another port.
    pub fn url_via(&self, port: u16) -> String {
        let mut url = self.url.clone();
        url.set_port(Some(port)).unwrap();
        url.into()
    }

    pub async fn execute(&self, script: &str) {
        execute(&self.url, script).await;
    }

    /// Runs `statement` on Postgres in a transaction that lasts, with its locks, until the result is dropped.
    pub async fn hold(&self, statement: &str) -> PgConnection {
        let mut connection = PgConnection::connect(self.url.as_str()).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("BEGIN; {statement}"))).execute(&mut connection).await.unwrap();
        connection
    }

    /// How many sessions of Postgres wait for a lock.
    pub async fn blocked(&self) -> i64 {
        self.number(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
        )
        .await
    }

    pub async fn number(&self, query: &str) -> i64 {
        let (url, query) = (self.url.as_str(), AssertSqlSafe(query));
        match self.is_postgres() {
            true => sqlx::query_scalar(query).fetch_one(&mut PgConnection::connect(url).await.unwrap()).await,
            false => sqlx::query_scalar(query).fetch_one(&mut SqliteConnection::connect(url).await.unwrap()).await,
        }
        .unwrap()
    }
}

async fn execute(url: &Url, script: &str) {
    let script = sqlx::raw_sql(AssertSqlSafe(script));
    match url.scheme() {
        "sqlite" => {
            script.execute(&mut SqliteConnection::connect(&format!("{url}?mode=rwc")).await.unwrap()).await.map(drop)
        }
        _ => script.execute(&mut PgConnection::connect(url.as_str()).await.unwrap()).await.map(drop),
    }
    .unwrap();
}

impl Drop for Database {
    fn drop(&mut self) {
        let Some(server) = self.server.take() else { return };
        let script = format!("DROP DATABASE {} WITH (FORCE)", &self.url.path()[1..]);
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let _ = std::thread::spawn(move || runtime().block_on(execute(&server, &script))).join();
    }
}
