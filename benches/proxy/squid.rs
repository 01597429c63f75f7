//! Debian's Squid with its cache off, opening HTTPS with the same authority as robotsd.

use std::fs::{self, Permissions};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::support::{HttpSite, eventually};

const CERTIFICATE_HELPER: &str = "/usr/lib/squid/security_file_certgen";

pub struct Squid {
    pub address: String,
    process: Child,
    _folder: TempDir,
}

impl Squid {
    pub async fn start(authority_file: &str, hosts: usize) -> Self {
        let folder = TempDir::new().unwrap();
        let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let path = folder.path().display();
        write("ca.pem", fs::read_to_string(authority_file).unwrap());
        write("roots.pem", HttpSite::certificate_pem());
        write("hosts", (0..hosts).map(|host| format!("127.0.0.1 n{host}.site.localhost\n")).collect());
        write(
            "squid.conf",
            format!(
                "http_port {address} ssl-bump tls-cert={path}/ca.pem generate-host-certificates=on
                 sslcrtd_program {CERTIFICATE_HELPER}
                 acl hello at_step SslBump1
                 ssl_bump peek hello
                 ssl_bump bump all
                 tls_outgoing_options cafile={path}/roots.pem
                 hosts_file {path}/hosts
                 dns_nameservers 127.0.0.1
                 visible_hostname localhost
                 http_access allow localhost
                 cache deny all
                 access_log none
                 cache_log /dev/null
                 pid_filename none
                 pinger_enable off
                 max_filedescriptors 4096
                "
            ),
        );
        // Started as root, Squid goes on as another user.
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        let mut command = Command::new("/usr/sbin/squid");
        command.args(["-N", "-n", &format!("bench{}", std::process::id()), "-f", &format!("{path}/squid.conf")]);
        let process = command.stderr(Stdio::null()).spawn().expect("squid-openssl is installed");
        let squid = Self { address, process, _folder: folder };
        eventually("Squid listens", async || TcpStream::connect(&squid.address).is_ok()).await;
        squid
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }
}

impl Drop for Squid {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
