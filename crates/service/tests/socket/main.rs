//! The service against a tool on a socket.

#![cfg(target_os = "linux")]

mod backends;
mod counters;
mod states;
mod timeline;
mod tool;
