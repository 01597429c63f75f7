//! Java takes a proxy's address from its options, but a user name only from the program's own code. So it is pointed
//! at a relay in this process, which adds the credentials. The secret thus also stays out of the options, which Java
//! prints when it starts.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::thread;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::ProxyLogin;

const MAX_REQUEST_LINE_BYTES: u64 = 64 << 10;

pub fn options(relay: SocketAddr, trust_store: &Path) -> String {
    let proxy = |scheme: &str| format!("-D{scheme}.proxyHost={} -D{scheme}.proxyPort={}", relay.ip(), relay.port());
    format!(
        "{} {} -Dhttp.nonProxyHosts= -Djavax.net.ssl.trustStoreType=JKS \"-Djavax.net.ssl.trustStore={}\"",
        proxy("http"),
        proxy("https"),
        trust_store.display()
    )
}

/// A JKS file with one trusted certificate. Java reads its closing checksum only if it is given a password.
pub fn trust_store(certificate_pem: &str) -> anyhow::Result<Vec<u8>> {
    const MAGIC: u32 = 0xFEED_FEED;
    const VERSION: u32 = 2;
    const ENTRIES: u32 = 1;
    const TRUSTED_CERTIFICATE: u32 = 2;
    const CREATED_AT: u64 = 0;

    let certificate = CertificateDer::from_pem_slice(certificate_pem.as_bytes())?;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut file = [MAGIC, VERSION, ENTRIES, TRUSTED_CERTIFICATE].map(u32::to_be_bytes).concat();
    file.extend(text("robotsd"));
    file.extend(CREATED_AT.to_be_bytes());
    file.extend(text("X.509"));
    file.extend((certificate.len() as u32).to_be_bytes());
    file.extend(certificate.iter());
    Ok(file)
}

/// Listens on loopback until this process ends. Other users can reach that port, and must not get to use the key.
pub fn start_relay(login: &ProxyLogin) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    let proxy = login.address;
    let has_secret = login.secret.is_some();
    let credentials = BASE64_STANDARD.encode(format!("{}:{}", login.user, login.password()));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let is_trusted = !has_secret || client.peer_addr().is_ok_and(|peer| have_same_owner(peer, address));
            let credentials = is_trusted.then(|| credentials.clone());
            thread::spawn(move || relay(&client, proxy, credentials));
        }
    });
    Ok(address)
}

fn relay(client: &TcpStream, proxy: SocketAddr, credentials: Option<String>) -> io::Result<()> {
    let proxy = TcpStream::connect(proxy)?;
    proxy.set_nodelay(true)?;
    client.set_nodelay(true)?;
    let mut from_client = BufReader::new(client);
    let mut start = Vec::new();
    from_client.by_ref().take(MAX_REQUEST_LINE_BYTES).read_until(b'\n', &mut start)?;
    if let Some(credentials) = credentials {
        write!(start, "Proxy-Authorization: Basic {credentials}\r\n")?;
    }
    // Only a connection's first request gets the credentials, so outside a tunnel there must be no second.
    if !start.starts_with(b"CONNECT ") {
        start.extend(b"Connection: close\r\n");
    }
    thread::scope(|scope| {
        scope.spawn(|| copy_then_close(start.chain(from_client), &proxy));
        copy_then_close(&proxy, client);
    });
    Ok(())
}

fn copy_then_close(mut from: impl Read, mut to: &TcpStream) {
    let _ = io::copy(&mut from, &mut to);
    let _ = to.shutdown(Shutdown::Write);
}

/// Whether one user owns both ends of a loopback connection, by Linux's table of sockets. Elsewhere it is false.
fn have_same_owner(client: SocketAddr, relay: SocketAddr) -> bool {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default());
    // An IPv6 socket, which Java uses, shows 127.0.0.1 as the end of a longer address.
    let spelled = |end: SocketAddr| format!("{:08X}:{:04X}", u32::from_ne_bytes([127, 0, 0, 1]), end.port());
    let owner = |local: &str, remote: &str| {
        let mut rows = tables.iter().flat_map(|table| table.lines());
        rows.find_map(|row| match row.split_whitespace().collect::<Vec<&str>>()[..] {
            [_, from, to, _, _, _, _, user, ..] if from.ends_with(local) && to.ends_with(remote) => Some(user),
            _ => None,
        })
    };
    let client_owner = owner(&spelled(client), &spelled(relay));
    let listener_owner = owner(&spelled(relay), ":0000");
    client.ip() == relay.ip() && client_owner.is_some() && client_owner == listener_owner
}
