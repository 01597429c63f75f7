//! Sites on loopback. One listener plays any number of hosts under `.localhost`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpSocket;
use tokio_rustls::TlsAcceptor;

use super::sleep;

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub at: Instant,
}

#[derive(Clone, Default)]
pub struct Reply {
    head: String,
    body: Vec<u8>,
    wait: u64,
    /// Bytes to send again and again, and the pause between them.
    endless: Option<(Vec<u8>, u64)>,
}

impl Reply {
    pub fn new(status: u16, body: impl AsRef<[u8]>) -> Self {
        let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n", body.as_ref().len());
        Self { head, body: body.as_ref().to_vec(), ..Self::default() }
    }

    pub fn ok(body: impl AsRef<[u8]>) -> Self {
        Self::new(200, body)
    }

    pub fn redirect(location: &str) -> Self {
        Self::new(302, "").header("Location", location)
    }

    /// Exactly these bytes.
    pub fn raw(bytes: impl AsRef<[u8]>) -> Self {
        Self { body: bytes.as_ref().to_vec(), ..Self::default() }
    }

    /// `start`, then `filler` every `pause` milliseconds until the client hangs up.
    pub fn endless(start: &str, filler: impl AsRef<[u8]>, pause: u64) -> Self {
        Self { endless: Some((filler.as_ref().to_vec(), pause)), ..Self::raw(start) }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.head += &format!("{name}: {value}\r\n");
        self
    }

    pub fn after(self, wait: u64) -> Self {
        Self { wait, ..self }
    }
}

impl From<&str> for Reply {
    fn from(body: &str) -> Self {
        Self::ok(body)
    }
}

type Behaviour = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

#[derive(Default)]
struct State {
    routes: HashMap<String, Behaviour>,
    requests: Vec<Request>,
    forgetful: bool,
}

#[derive(Clone)]
pub struct Site {
    pub host: String,
    pub port: u16,
    pub origin: String,
    state: Arc<Mutex<State>>,
}

impl Site {
    /// A site that serves this robots.txt, and 404 for all else.
    pub fn new(robots: impl Into<Reply>) -> Self {
        Self::at("127.0.0.1", None).serve(robots).clone()
    }

    pub fn at(address: &str, tls: Option<TlsAcceptor>) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(format!("{address}:0").parse().unwrap()).unwrap();
        let listener = socket.listen(4096).unwrap();
        let (host, port) = (format!("site{:x}.localhost", fastrand::u32(..)), listener.local_addr().unwrap().port());
        let origin = format!("{}://{host}:{port}", if tls.is_some() { "https" } else { "http" });
        let site = Self { host, port, origin, state: Arc::default() };
        let served = site.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (site, tls) = (served.clone(), tls.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => site.answer(tls.accept(stream).await?).await,
                        None => site.answer(stream).await,
                    }
                });
            }
        });
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// A URL of another host, of a registrable domain of its own, that is served in the same way.
    pub fn other_host(&self, number: usize, path: &str) -> String {
        format!("http://n{number}-{}:{}{path}", self.host, self.port)
    }

    /// The number of the other host that a request was for.
    pub fn host_number(request: &Request) -> usize {
        request.headers["host"][1..].split('-').next().unwrap().parse().unwrap()
    }

    pub fn serve(&self, robots: impl Into<Reply>) -> &Self {
        self.serve_at("/robots.txt", robots)
    }

    pub fn serve_at(&self, path: &str, reply: impl Into<Reply>) -> &Self {
        let reply = reply.into();
        self.behave(path, move |_| reply.clone())
    }

    pub fn behave(&self, path: &str, behaviour: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> &Self {
        self.state.lock().unwrap().routes.insert(path.into(), Arc::new(behaviour));
        self
    }

    /// Stops keeping requests.
    pub fn forget(&self) -> &Self {
        self.state.lock().unwrap().forgetful = true;
        self
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn hits(&self) -> usize {
        self.state.lock().unwrap().requests.len()
    }

    async fn answer(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin) -> std::io::Result<()> {
        let mut head = Vec::with_capacity(512);
        while !head.ends_with(b"\r\n\r\n") {
            if stream.read_buf(&mut head).await? == 0 || head[0] != b'G' {
                return Ok(());
            }
        }
        let head = String::from_utf8_lossy(&head);
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        let request = Request {
            path: head.split(' ').nth(1).unwrap().into(),
            headers: headers.map(|(name, value)| (name.to_lowercase(), value.into())).collect(),
            at: Instant::now(),
        };
        let behaviour = {
            let mut state = self.state.lock().unwrap();
            if !state.forgetful {
                state.requests.push(request.clone());
            }
            let without_query = request.path.split('?').next().unwrap();
            state.routes.get(&request.path).or(state.routes.get(without_query)).cloned()
        };
        let reply = behaviour.map_or_else(|| Reply::new(404, "no such page"), |behaviour| behaviour(&request));
        if reply.wait > 0 {
            sleep(reply.wait).await;
        }
        let blank_line = if reply.head.is_empty() { "" } else { "\r\n" };
        stream.write_all(&[reply.head.as_bytes(), blank_line.as_bytes(), &reply.body].concat()).await?;
        while let Some((filler, pause)) = &reply.endless {
            stream.write_all(filler).await?;
            sleep(*pause).await;
        }
        stream.shutdown().await
    }
}
