//! Which addresses belong to the internet at large.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Public,
    /// The worker's machine, a network that it is in, or no host at all.
    Private,
    /// Link-local addresses, and the others at which a cloud hands a machine its credentials.
    Metadata,
}

/// Alibaba's, Azure's and Oracle's. The others' are link-local.
const METADATA_V4: [Ipv4Addr; 3] =
    [Ipv4Addr::new(100, 100, 100, 200), Ipv4Addr::new(168, 63, 129, 16), Ipv4Addr::new(192, 0, 0, 192)];

pub fn scope(address: IpAddr) -> Scope {
    match address.to_canonical() {
        IpAddr::V4(address) => scope_v4(address),
        IpAddr::V6(address) => scope_v6(address),
    }
}

fn scope_v4(address: Ipv4Addr) -> Scope {
    match address.octets() {
        _ if address.is_link_local() || METADATA_V4.contains(&address) => Scope::Metadata,
        _ if address.is_private() || address.is_loopback() || address.is_documentation() => Scope::Private,
        // This network, carriers' NAT, protocol assignments, benchmarks, and all from multicast up.
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..] => Scope::Private,
        _ => Scope::Public,
    }
}

fn scope_v6(address: Ipv6Addr) -> Scope {
    let embedded = |high: u16, low: u16| scope_v4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        // Link-local, Amazon's and Google's.
        [0xfe80..=0xfebf, ..] | [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..] => Scope::Metadata,
        // NAT64 and 6to4 lead to the IPv4 address that they hold.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
        // Protocol assignments, Teredo among them, and documentation.
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => Scope::Private,
        [0x2000..=0x3fff, ..] => Scope::Public,
        _ => Scope::Private,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_local_address_is_public() {
        let cases = [
            (Scope::Public, "1.1.1.1 100.63.255.255 100.128.0.0 172.15.0.1 172.32.0.1 223.255.255.1 2606:4700::1"),
            (Scope::Public, "::ffff:1.1.1.1 64:ff9b::1.1.1.1 2002:101:101::1 2001:4860::1"),
            (Scope::Private, "0.0.0.0 0.1.2.3 10.0.0.1 127.0.0.1 127.9.9.9 172.16.0.1 172.31.255.255 192.168.1.1"),
            (Scope::Private, "100.64.0.1 100.127.0.1 192.0.2.1 198.19.0.1 224.0.0.1 240.0.0.1 255.255.255.255"),
            (Scope::Private, ":: ::1 fc00::1 fd12::1 fec0::1 ff02::1 2001:db8::1 2001::1 64:ff9b:1::1"),
            (Scope::Private, "::ffff:127.0.0.1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 2002:c0a8:101::1"),
            (Scope::Metadata, "169.254.169.254 ::ffff:169.254.0.1 64:ff9b::169.254.169.254 fe80::1 fd00:ec2::254"),
            (Scope::Metadata, "100.100.100.200 168.63.129.16"),
        ];
        for (expected, addresses) in cases {
            addresses.split(' ').for_each(|address| assert_eq!(scope(address.parse().unwrap()), expected, "{address}"));
        }
    }
}
