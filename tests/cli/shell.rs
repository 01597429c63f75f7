//! Runs the program in a folder of its own.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpSocket;

pub use crate::support::gzip;
use crate::support::{RULES, program};

/// An escape, C1's CSI, a right-to-left override and DEL.
pub const STEERING: [char; 4] = ['\x1b', '\u{9b}', '\u{202e}', '\x7f'];

pub struct Shell {
    pub folder: TempDir,
    variables: Vec<(String, String)>,
    /// Holds a port on which nothing listens.
    _closed: TcpSocket,
    pub closed_url: String,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Shell {
    /// Its service is down, and its folder has a `robots.txt`.
    pub fn offline() -> Self {
        let closed = TcpSocket::new_v4().unwrap();
        closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let closed_url = format!("http://{}", closed.local_addr().unwrap());
        let shell = Self { folder: TempDir::new().unwrap(), variables: Vec::new(), _closed: closed, closed_url };
        shell.write("robots.txt", RULES);
        let url = shell.closed_url.clone();
        shell.with("ROBOTSD_URL", &url).with("ROBOTSD_AGENT", "OwlBot")
    }

    pub fn at(url: &str) -> Self {
        Self::offline().with("ROBOTSD_URL", url)
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    /// The arguments are parted by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = program();
        command.args(arguments.split(' ')).current_dir(self.folder.path()).env_remove("CLICOLOR_FORCE");
        command.envs(self.variables.clone()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub async fn run(&self, arguments: &str) -> Outcome {
        self.pipe("", arguments).await
    }

    /// Every run also checks that nothing printed could steer a terminal.
    pub async fn pipe(&self, input: impl AsRef<[u8]>, arguments: &str) -> Outcome {
        let mut child = self.command(arguments).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        let output = tokio::task::spawn_blocking(|| child.wait_with_output()).await.unwrap().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!out.contains(STEERING) && !err.contains(STEERING), "{out:?} {err:?}");
        Outcome { code: output.status.code().unwrap(), out, err }
    }
}

impl Outcome {
    /// The lines of output as a JSON list, if the exit code is `code`.
    #[track_caller]
    pub fn json(&self, code: i32) -> Value {
        self.text(code).lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn text(&self, code: i32) -> &str {
        assert_eq!(self.code, code, "{}", self.err);
        &self.out
    }

    /// Asserts the exit code, and one line of error that names something.
    #[track_caller]
    pub fn says(&self, code: i32, naming: &str) -> &Self {
        assert!(self.code == code && self.err.lines().count() == 1 && self.err.contains(naming), "{self:?}");
        self
    }
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub fn zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 0).unwrap()
}
