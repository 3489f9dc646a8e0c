//! Accepting programs until the capture ends.

use std::io::ErrorKind;
use std::iter;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tracewright_arm_pipe::padded_socket_name;
use tracewright_xplane::Space;

use super::{Arguments, client};
use crate::capturing::ending_on_signals;
use crate::terminal;

const MAX_LATECOMERS: usize = 128;
const POLL: Duration = Duration::from_millis(5);

/// A profile for each program that connected. There is at least one.
pub fn capture(arguments: &Arguments) -> Result<Vec<Space>> {
    let is_ending = ending_on_signals()?;
    let (name, listener) = (&arguments.socket, bind(&arguments.socket)?);
    terminal::tell(&format!("listening on {name}"));

    let has_program = AtomicBool::new(false);
    let hosts: Vec<_> = thread::scope(|scope| {
        let (has_program, is_ending) = (&has_program, &*is_ending);
        let accept = || {
            let (socket, _) = listener.accept().ok()?;
            thread::Builder::new()
                .spawn_scoped(scope, move || client::serve(socket, arguments, has_program, is_ending))
                .ok()
        };
        let (mut clients, mut since, mut has_begun) = (Vec::<ScopedJoinHandle<'_, _>>::new(), Instant::now(), false);
        while !is_ending.load(Ordering::Relaxed) {
            if !has_begun && has_program.load(Ordering::Relaxed) {
                (since, has_begun) = (Instant::now(), true);
            }
            let have_all_left = || has_begun && clients.iter().all(ScopedJoinHandle::is_finished);
            if arguments.duration.map_or_else(have_all_left, |duration| since.elapsed() >= duration) {
                break;
            }
            accept().map_or_else(|| thread::sleep(POLL), |client| clients.push(client));
        }
        is_ending.store(true, Ordering::Relaxed);
        // One that is still waiting to be accepted must not be cut off either.
        clients.extend(iter::from_fn(accept).take(MAX_LATECOMERS));
        drop(listener);
        clients.into_iter().filter_map(|client| client.join().ok()?).collect()
    });
    ensure!(
        !hosts.is_empty(),
        "no program connected to {name}; start it after this command, with profiling enabled, \
         on this machine and in this network namespace"
    );
    Ok(hosts)
}

fn bind(name: &str) -> Result<UnixListener> {
    let bound = UnixListener::bind_addr(&SocketAddr::from_abstract_name(padded_socket_name(name)?)?);
    ensure!(
        !bound.as_ref().is_err_and(|error| error.kind() == ErrorKind::AddrInUse),
        "something already listens on {name}; stop gatord or the other `tracewright listen`, or choose another --socket"
    );
    let listener = bound.with_context(|| format!("cannot listen on {name}"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}
