//! Stands in for the sharing of a port, on systems that do not say which processes are one program's.

#![allow(missing_docs, clippy::missing_errors_doc)]

use std::io;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Relatives;

#[derive(Debug)]
pub struct PortClaim;

#[derive(Debug)]
pub enum Post {}

#[derive(Debug)]
pub enum Call {}

impl Relatives {
    pub fn new(_: &str, _: &str) -> Self {
        Self
    }

    pub fn claim_port(&self) -> io::Result<Option<PortClaim>> {
        Ok(Some(PortClaim))
    }

    pub fn take_post(&self) -> io::Result<Post> {
        Err(io::Error::other("only on Linux can processes and libraries share a port"))
    }

    pub fn calls(&self) -> impl Iterator<Item = Option<Call>> {
        std::iter::empty()
    }

    pub fn post_for_newcomers(&self) -> Option<Post> {
        None
    }

    pub fn call_as_newcomer(&self) -> Option<Call> {
        None
    }
}

impl Post {
    pub fn next_call(&mut self, _: Duration) -> Option<Call> {
        match *self {}
    }
}

impl Call {
    pub fn max_at_once() -> usize {
        0
    }

    pub fn process(&self) -> u32 {
        match *self {}
    }

    pub fn send(&self, _: &[u8], _: Duration) -> io::Result<()> {
        match *self {}
    }

    pub fn receive(&self, _: u64, _: Duration) -> io::Result<Vec<u8>> {
        match *self {}
    }

    pub fn has_news_within(&self, _: Duration) -> bool {
        match *self {}
    }
}
