//! Which user is at the other end of a connection on loopback.

use std::net::TcpStream;

/// Whether the client is the program's own user or root. A refusal gets a notice.
#[cfg(target_os = "linux")]
pub(super) fn admit(stream: &TcpStream) -> bool {
    let who = match linux::user_of_peer(stream) {
        Ok(Some(user)) if user == 0 || user == rustix::process::geteuid().as_raw() => return true,
        Ok(Some(user)) => format!("from user {user}"),
        // The client has hung up already, as a probe of the port does.
        Ok(None) => return false,
        Err(error) => format!("whose user cannot be read from /proc ({error})"),
    };
    tracewright_process::internal::tell_once(format_args!(
        "refused a capture {who}, since only the program's own user and root may capture; set TRACEWRIGHT_SHARE=1 to \
         serve every user"
    ));
    false
}

/// Other systems do not say.
#[cfg(not(target_os = "linux"))]
pub(super) fn admit(_: &TcpStream) -> bool {
    true
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::io::{self, BufRead, BufReader};
    use std::net::{IpAddr, SocketAddr, TcpStream};

    /// A table that changes while it is read may leave a socket out.
    const ATTEMPTS: usize = 3;

    pub(super) fn user_of_peer(stream: &TcpStream) -> io::Result<Option<u32>> {
        let (Ok(peer), Ok(own)) = (stream.peer_addr(), stream.local_addr()) else { return Ok(None) };
        let ends = [peer, own].map(|end| SocketAddr::new(end.ip().to_canonical(), end.port()));
        let search =
            |table: File| BufReader::new(table).lines().map_while(Result::ok).find_map(|line| user_of(&line, ends));
        for _ in 0..ATTEMPTS {
            // A client may reach an IPv4 address from an IPv6 socket. A kernel without IPv6 lacks the second table.
            let user = search(File::open("/proc/self/net/tcp")?);
            if let Some(user) = user.or_else(|| search(File::open("/proc/self/net/tcp6").ok()?)) {
                return Ok(Some(user));
            }
        }
        Ok(None)
    }

    /// The user on a line of the kernel's table, if that line's socket has these ends.
    fn user_of(line: &str, ends: [SocketAddr; 2]) -> Option<u32> {
        let fields: Vec<_> = line.split_ascii_whitespace().collect();
        let &[_, local, remote, _, _, _, _, user, _, inode, ..] = &fields[..] else { return None };
        // A socket that its process has closed has no inode, and the kernel then gives root as its user.
        if [address(local)?, address(remote)?] == ends && inode != "0" { user.parse().ok() } else { None }
    }

    /// The kernel prints each four bytes of an address as one number in the CPU's order.
    fn address(text: &str) -> Option<SocketAddr> {
        let (host, port) = text.split_once(':')?;
        let mut bytes = Vec::new();
        for at in (0..host.len()).step_by(8) {
            bytes.extend(u32::from_str_radix(host.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
        }
        let ip = match <[u8; 4]>::try_from(bytes) {
            Ok(bytes) => IpAddr::from(bytes),
            Err(bytes) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?),
        };
        Some(SocketAddr::new(ip.to_canonical(), u16::from_str_radix(port, 16).ok()?))
    }

    #[cfg(all(test, target_endian = "little"))]
    mod tests {
        #[test]
        fn only_the_clients_own_open_socket_names_its_user() {
            let ends = ["127.0.0.1:40000", "127.0.0.1:9012"].map(|end| end.parse().unwrap());
            let user = |from: &str, to: &str, inode: u32| {
                super::user_of(
                    &format!("  3: {from} {to} 01 00000000:00000000 00:00000000 00000000  1001  0 {inode} 1"),
                    ends,
                )
            };
            assert_eq!(user("0100007F:9C40", "0100007F:2334", 77), Some(1001));
            let mapped = "0000000000000000FFFF00000100007F";
            assert_eq!(user(&format!("{mapped}:9C40"), &format!("{mapped}:2334"), 77), Some(1001));
            assert_eq!(user("0100007F:2334", "0100007F:9C40", 77), None);
            assert_eq!(user("0100007F:9C40", "0100007F:2334", 0), None);
        }
    }
}
