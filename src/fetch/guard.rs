//! Which addresses may be dialled, after IANA's special-purpose address registries.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

const fn v4(a: u8, b: u8, c: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), prefix)
}

const fn v6(a: u16, b: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

const SPECIAL_V4: [Ipv4Net; 14] = [
    v4(0, 0, 0, 8),       // this network
    v4(10, 0, 0, 8),      // private
    v4(100, 64, 0, 10),   // carrier-grade NAT
    v4(127, 0, 0, 8),     // loopback
    v4(169, 254, 0, 16),  // link-local
    v4(172, 16, 0, 12),   // private
    v4(192, 0, 0, 24),    // protocol assignments
    v4(192, 0, 2, 24),    // documentation
    v4(192, 88, 99, 24),  // 6to4 relays
    v4(192, 168, 0, 16),  // private
    v4(198, 18, 0, 15),   // benchmarking
    v4(198, 51, 100, 24), // documentation
    v4(203, 0, 113, 24),  // documentation
    v4(224, 0, 0, 3),     // multicast, reserved and broadcast
];

const GLOBAL_UNICAST: Ipv6Net = v6(0x2000, 0, 3);
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);
const SPECIAL_V6: [Ipv6Net; 4] = [
    v6(0x2001, 0, 23),     // protocol assignments, Teredo among them
    v6(0x2001, 0xdb8, 32), // documentation
    v6(0x2002, 0, 16),     // 6to4
    v6(0x3fff, 0, 20),     // documentation
];

/// Permits public addresses and the networks that the operator lists.
#[derive(Clone, Debug, Default)]
pub struct Guard {
    allowed: Vec<IpNet>,
}

impl Guard {
    /// A guard that also permits `allowed`.
    pub fn new(allowed: Vec<IpNet>) -> Self {
        Self { allowed }
    }

    /// Also permits these networks.
    pub fn allow(&mut self, networks: impl IntoIterator<Item = IpNet>) {
        self.allowed.extend(networks);
    }

    pub fn allowed_networks(&self) -> &[IpNet] {
        &self.allowed
    }

    /// Whether all of `network` lies within one that the operator lists.
    pub fn lists(&self, network: IpNet) -> bool {
        self.allowed.iter().any(|allowed| allowed.contains(&network))
    }

    /// Whether `address` may be dialled. An IPv4 address inside an IPv6 one is judged as itself.
    pub fn permits(&self, address: IpAddr) -> bool {
        let address = match address.to_canonical() {
            IpAddr::V6(v6) if NAT64.contains(&v6) => Ipv4Addr::from_bits(v6.to_bits() as u32).into(),
            address => address,
        };
        let is_public = match address {
            IpAddr::V4(v4) => !SPECIAL_V4.iter().any(|network| network.contains(&v4)),
            IpAddr::V6(v6) => GLOBAL_UNICAST.contains(&v6) && !SPECIAL_V6.iter().any(|network| network.contains(&v6)),
        };
        is_public || self.allowed.iter().any(|network| network.contains(&address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_pass_in_any_wrapping() {
        let permits = |text: &str| Guard::default().permits(text.parse().unwrap());
        let refused = "0.0.0.0 10.1.2.3 100.127.0.1 127.9.9.9 169.254.1.1 172.31.0.1 192.168.0.1 198.19.0.1 224.0.0.1 \
                       255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: \
                       2001::1 2001:db8::1 3fff::1 fd00::1 fe80::1 fec0::1 ff02::1";
        assert_eq!(refused.split(' ').find(|address| permits(address)), None);
        let public = "11.0.0.1 100.128.0.1 172.32.0.1 223.255.255.1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2a00::1";
        assert_eq!(public.split(' ').find(|address| !permits(address)), None);
    }

    #[test]
    fn a_listed_network_passes_and_its_neighbours_do_not() {
        let guard = Guard::new(vec!["10.1.0.0/16".parse().unwrap()]);
        let verdicts = ["10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1"].map(|text| guard.permits(text.parse().unwrap()));
        assert_eq!(verdicts, [true, true, false]);
    }
}
