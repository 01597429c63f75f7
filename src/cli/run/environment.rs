//! Tells each kind of HTTP client where the proxy is and whom to trust, in the way that it listens to.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use urlencoding::encode;

use super::{ProxyLogin, java};

/// Some clients read only one of the two cases. FTP goes to the proxy so that it is refused.
const PROXY_VARIABLES: [&str; 7] =
    ["http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];

/// For Go, httpx, urllib and aiohttp; for curl; for requests; for Node.
const CERTIFICATE_VARIABLES: [&str; 4] =
    ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

/// `folder` takes the files that the variables name. Only this user may be able to read it.
pub fn set(command: &mut Command, login: &ProxyLogin, folder: &Path) -> anyhow::Result<()> {
    // Not every client undoes the escape of a plus sign, and none needs it.
    let user = encode(&login.user).replace("%2B", "+");
    let url = format!("http://{user}:{}@{}", encode(login.password()), login.address);
    let certificate = write(folder, "ca.pem", &login.certificate_pem)?;
    command.envs(PROXY_VARIABLES.map(|name| (name, &url)));
    command.envs(CERTIFICATE_VARIABLES.map(|name| (name, &certificate)));
    // An exception that was meant for another proxy would let requests go direct, unjudged.
    command.env_remove("no_proxy").env_remove("NO_PROXY");

    command.env("WGETRC", write(folder, "wgetrc", wgetrc(&url, &certificate))?);

    let preload = write(folder, "preload.cjs", include_str!("preload.cjs"))?;
    command.env("NODE_USE_ENV_PROXY", "1");
    append(command, "NODE_OPTIONS", &format!("--require {}", serde_json::to_string(&preload)?));

    let trust_store = write(folder, "ca.jks", java::trust_store(&login.certificate_pem)?)?;
    append(command, "JAVA_TOOL_OPTIONS", &java::options(java::start_relay(login)?, &trust_store));
    Ok(())
}

/// wget takes its authority only from this file, whose settings also beat the variables. The user's own file is
/// included, and later lines win.
fn wgetrc(proxy_url: &str, certificate: &Path) -> Vec<u8> {
    let own_path = env::var_os("WGETRC").map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".wgetrc")));
    let own = own_path.and_then(|path| fs::read(path).ok()).unwrap_or_default();
    // Otherwise wget would drop a URL that is only deferred.
    let defaults = "retry_on_http_error = 503\n";
    let required = format!(
        "\nuse_proxy = on\nno_proxy =\nhttp_proxy = {proxy_url}\nhttps_proxy = {proxy_url}\nca_certificate = {}\n",
        certificate.display()
    );
    [defaults.as_bytes(), &own, required.as_bytes()].concat()
}

fn write(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> std::io::Result<PathBuf> {
    let path = folder.join(name);
    fs::write(&path, contents)?;
    Ok(path)
}

/// Adds options after those that the variable already holds.
fn append(command: &mut Command, variable: &str, options: &str) {
    let mut value: OsString = env::var_os(variable).unwrap_or_default();
    if !value.is_empty() {
        value.push(" ");
    }
    value.push(options);
    command.env(variable, value);
}
