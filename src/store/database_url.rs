//! Reads the URL of a database. No message repeats a value from it, which may be a secret.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::sqlite::SqliteConnectOptions;
use tracing::subscriber::{self, NoSubscriber};
use url::Url;

const POSTGRES_FORM: &str = "it is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE; \
    in a password, write each of @ / ? # & % as its percent escape";

/// The parameters that sqlx honours. It would ignore any other, and log it with its value.
const PARAMETERS: [&str; 12] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
];

/// Parameters with a value that asks for nothing that is not done anyway.
const NO_DEMANDS: [&str; 6] = [
    "channel_binding=disable",
    "channel_binding=prefer",
    "gssencmode=disable",
    "gssencmode=prefer",
    "statement-cache-capacity=0",
    "target_session_attrs=any",
];

#[derive(Clone)]
pub enum DatabaseUrl {
    Sqlite(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

impl FromStr for DatabaseUrl {
    type Err = String;

    fn from_str(url: &str) -> Result<Self, String> {
        match url.split_once(':') {
            Some(("sqlite", _)) => sqlite_path(url).map(Self::Sqlite),
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(Box::new(postgres_options(url)?))),
            _ => Err("it must start with sqlite:// or postgres://".into()),
        }
    }
}

/// Shows the place without any credentials.
impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "sqlite://{}", path.display()),
            Self::Postgres(at) => {
                write!(f, "postgres://{}:{}/{}", at.get_host(), at.get_port(), at.get_database().unwrap_or_default())
            }
        }
    }
}

fn sqlite_path(url: &str) -> Result<PathBuf, String> {
    if url.contains(":memory:") || url.contains("mode=memory") {
        return Err("an in-memory database would lose every record; give a file, like sqlite://robotsd.db".into());
    }
    let query = url.split_once('?').map_or("", |(_, query)| query);
    for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
        if name != "mode" || value != "rwc" {
            return Err(format!("robotsd cannot honour the parameter {name}; give only the path"));
        }
    }
    match SqliteConnectOptions::from_str(url) {
        Ok(options) if options.get_filename() != "" => Ok(options.get_filename().into()),
        _ => Err("it is not of the form sqlite://PATH".into()),
    }
}

fn postgres_options(text: &str) -> Result<PgConnectOptions, String> {
    let given = Url::parse(text).map_err(|_| POSTGRES_FORM)?;
    // After an unescaped `/` or `#`, a password would be taken for a port and a database, and be logged as those.
    if given.path().contains('@') || given.fragment().is_some() {
        return Err(POSTGRES_FORM.into());
    }
    let mut url = given.clone();
    url.set_query(None);
    let mut root_certificate = std::env::var("PGSSLROOTCERT").ok().or_else(default_root_certificate);
    let mut has_ssl_mode = std::env::var_os("PGSSLMODE").is_some();
    for (name, value) in given.query_pairs() {
        match libpq_name(&name) {
            "sslrootcert" => root_certificate = Some(value.into_owned()),
            known if PARAMETERS.contains(&known) => {
                has_ssl_mode |= known == "sslmode";
                url.query_pairs_mut().append_pair(&name, &value);
            }
            _ if NO_DEMANDS.contains(&format!("{name}={value}").as_str()) => {}
            _ => return Err(refuse_parameter(&name, &value)),
        }
    }
    // sqlx also reads ~/.pgpass here, and would log a malformed line of it with its password.
    let options = subscriber::with_default(NoSubscriber::new(), || PgConnectOptions::from_url(&url));
    let options =
        options.map_err(|_| "the value of sslmode, port or hostaddr is unreadable, or an escape is not UTF-8")?;
    match root_certificate.as_deref() {
        None | Some("") => Ok(options),
        Some("system") => with_public_roots(options, has_ssl_mode),
        Some(certificate) => Ok(with_root_certificate(options, certificate)),
    }
}

/// sqlx has second names for some parameters.
fn libpq_name(name: &str) -> &str {
    match name {
        "ssl-mode" => "sslmode",
        "ssl-root-cert" | "ssl-ca" => "sslrootcert",
        "ssl-cert" => "sslcert",
        "ssl-key" => "sslkey",
        _ if name.starts_with("options[") && name.ends_with(']') => "options",
        _ => name,
    }
}

fn refuse_parameter(name: &str, value: &str) -> String {
    // What does not look like a parameter may be the rest of a password with an unescaped `?` or `&`.
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_' || byte == b'-');
    if !is_word || value.is_empty() {
        return POSTGRES_FORM.into();
    }
    format!("robotsd cannot honour the parameter {name}; remove it. It takes {}", PARAMETERS.join(", "))
}

fn default_root_certificate() -> Option<String> {
    let path = dirs::home_dir()?.join(".postgresql/root.crt");
    path.to_str().filter(|_| path.exists()).map(String::from)
}

/// Given a root certificate, libpq takes `require` as `verify-ca`. sqlx would check nothing.
fn with_root_certificate(mut options: PgConnectOptions, certificate: &str) -> PgConnectOptions {
    if matches!(options.get_ssl_mode(), PgSslMode::Require) {
        options = options.ssl_mode(PgSslMode::VerifyCa);
    }
    if certificate.trim_start().starts_with("-----BEGIN") {
        options.ssl_root_cert_from_pem(certificate.into())
    } else {
        options.ssl_root_cert(certificate)
    }
}

/// Anyone can get a certificate from a public authority, so libpq then insists that the host's name is checked.
fn with_public_roots(options: PgConnectOptions, has_ssl_mode: bool) -> Result<PgConnectOptions, String> {
    if has_ssl_mode && !matches!(options.get_ssl_mode(), PgSslMode::VerifyFull) {
        return Err("sslrootcert=system needs sslmode=verify-full".into());
    }
    // sqlx always trusts the public authorities, and the empty list adds none.
    Ok(options.ssl_mode(PgSslMode::VerifyFull).ssl_root_cert_from_pem(Vec::new()))
}
