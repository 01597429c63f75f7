//! How the process divides its open files and its memory.

use super::settings::Settings;

#[derive(Clone, Copy, Debug)]
pub struct Budgets {
    /// Connections of clients.
    pub max_clients: usize,
    /// Fetches in flight, and also name look-ups, which can outlive their fetch.
    pub max_fetches: usize,
    /// Connections of the proxy, to its clients and to sites.
    pub proxy_sockets: usize,
    /// Memory for large requests and answers.
    pub message_bytes: usize,
    /// Memory for large calls that wait for files.
    pub waiting_bytes: usize,
}

impl Budgets {
    /// The proxy, clients, fetches and look-ups each get a share of `open_files`, so that none can take all sockets.
    pub fn new(settings: &Settings, open_files: usize) -> Self {
        let proxy_sockets = if settings.forward_proxy.is_on() { open_files * 3 / 5 } else { 0 };
        let open_files = open_files - proxy_sockets;
        Self {
            proxy_sockets,
            max_clients: open_files / 3,
            max_fetches: usize::from(settings.max_fetches.get()).min(open_files / 4),
            message_bytes: 256 << 20,
            waiting_bytes: 128 << 20,
        }
    }
}
