//! The service against a tool on a socket.

#![cfg(all(target_os = "linux", not(tracewright_portable)))]

mod backends;
mod counters;
mod states;
mod timeline;
mod tool;
