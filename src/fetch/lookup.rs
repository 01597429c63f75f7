//! Asks the system for the addresses of a name.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use dns_lookup::LookupErrorKind;

/// Resolves a name. It may block.
pub type DnsLookup = Arc<dyn Fn(&str) -> Result<Vec<IpAddr>, LookupError> + Send + Sync>;

#[derive(Debug)]
pub enum LookupError {
    /// The resolver says that the name has no address.
    NoSuchHost,
    /// The resolver gave no answer.
    Failed(String),
}

/// The address of a name under `.localhost`, which never goes to DNS (RFC 6761 6.3).
pub fn localhost(name: &str) -> Option<Vec<IpAddr>> {
    let last_label = name.trim_end_matches('.').rsplit('.').next();
    (last_label == Some("localhost")).then(|| vec![Ipv4Addr::LOCALHOST.into()])
}

/// The system's resolver, without its search list for names that have a dot.
pub fn system_lookup() -> DnsLookup {
    Arc::new(|name| {
        let hosts_file = std::fs::read("/etc/hosts").unwrap_or_default();
        let query = query_for(name, &String::from_utf8_lossy(&hosts_file));
        dns_lookup::lookup_host(&query).map(Iterator::collect).map_err(|error| match error.kind() {
            LookupErrorKind::NoName | LookupErrorKind::NoData => LookupError::NoSuchHost,
            _ => LookupError::Failed(std::io::Error::from(error).to_string()),
        })
    })
}

/// The spelling under which a name is looked up.
///
/// Under a search list with a wildcard record, `example.com` can resolve as `example.com.corp.example`, and another
/// server's 404 would then allow the whole site. A final dot turns the search list off. It also keeps the name from
/// matching the hosts file, so a name that is listed there gets none.
fn query_for(name: &str, hosts_file: &str) -> String {
    let name = name.trim_end_matches('.');
    let is_address = name.parse::<IpAddr>().is_ok();
    if is_address || !name.contains('.') || is_listed(name, hosts_file) { name.to_owned() } else { format!("{name}.") }
}

fn is_listed(name: &str, hosts_file: &str) -> bool {
    hosts_file.lines().any(|line| {
        let entry = line.split_once('#').map_or(line, |(entry, _comment)| entry);
        entry.split_ascii_whitespace().skip(1).any(|listed| listed.eq_ignore_ascii_case(name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_a_dot_is_absolute_unless_the_hosts_file_lists_it() {
        let hosts_file = "127.0.0.1 localhost\n10.0.0.1\tother Staging.example # old.example\n";
        let names = ["a.example", "a.example.", "old.example", "staging.example", "intranet", "10.0.0.1"];
        assert_eq!(
            names.map(|name| query_for(name, hosts_file)),
            ["a.example.", "a.example.", "old.example.", "staging.example", "intranet", "10.0.0.1"]
        );
    }
}
