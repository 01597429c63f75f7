//! `robotsd key-directory`: the signed list of public keys, as files for any web server.

use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, ValueHint};

use super::{Status, terminal};
use crate::base::time::{DAY, HOUR, Millis, Moment};
use crate::formats::robots::Agent;
use crate::server::crawlers_file;
use crate::server::settings::duration;

const BODY_FILE: &str = "http-message-signatures-directory";
const HEADERS_FILE: &str = "http-message-signatures-directory.headers";

#[derive(Args)]
pub struct Publish {
    /// The service's file of crawlers
    #[arg(long, env = "ROBOTSD_CRAWLERS_FILE", value_name = "FILE")]
    crawlers_file: PathBuf,

    /// A crawler whose keys it holds. Needed only if crawlers publish their keys at different addresses
    #[arg(short, long, value_parser = Agent::parse, value_name = "NAME")]
    agent: Option<Agent>,

    /// How long its signatures last
    #[arg(long, default_value = "365d", value_parser = duration::<HOUR, { 3650 * DAY }>, value_name = "DURATION")]
    valid_for: Millis,

    /// The folder to write the body and the headers to
    #[arg(short, long, default_value = ".", value_name = "FOLDER", value_hint = ValueHint::DirPath)]
    output: PathBuf,
}

impl Publish {
    pub fn run(self) -> anyhow::Result<Status> {
        let crawlers = crawlers_file::read(&self.crawlers_file)?;
        let directory = crawlers.key_directory(self.agent.as_ref())?;
        let now = Moment::now();
        let signed = directory.sign(now, self.valid_for);
        let headers: String = signed.headers.iter().map(|line| format!("{}: {}\n", line.name, line.value)).collect();
        self.write(BODY_FILE, &signed.body)?;
        self.write(HEADERS_FILE, &headers)?;
        terminal::note(format_args!(
            "Serve {BODY_FILE} unchanged at {}, with the headers in {HEADERS_FILE}. Make both anew before {}.",
            directory.url,
            now + self.valid_for,
        ));
        Ok(Status::Yes)
    }

    fn write(&self, name: &str, text: &str) -> anyhow::Result<()> {
        let path = self.output.join(name);
        let written = std::fs::create_dir_all(&self.output).and_then(|()| std::fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))
    }
}
