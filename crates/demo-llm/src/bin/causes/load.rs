//! Clients that keep the server busy with ordinary requests.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::server::Server;

const CLIENTS: u64 = 2;
pub const ANSWER_TOKENS: usize = 4;
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Load {
    is_over: AtomicBool,
    /// How long each finished request took.
    latencies: Mutex<Vec<Duration>>,
}

impl Load {
    /// Runs `experiment` while the clients send requests.
    pub fn during<T>(server: &Server, experiment: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let load = &Self::default();
        thread::scope(|scope| {
            let clients: Vec<_> = (0..CLIENTS).map(|client| scope.spawn(move || load.send(server, client))).collect();
            let result = experiment(load);
            load.is_over.store(true, Relaxed);
            clients.into_iter().try_for_each(|client| client.join().expect("a client that does not panic"))?;
            result
        })
    }

    /// Waits for so many more requests to finish, and returns the median of their times.
    pub fn wait_for(&self, requests: usize) -> Result<Duration> {
        let latencies = || self.latencies.lock().expect("clients that do not panic");
        let (first, began) = (latencies().len(), Instant::now());
        while latencies().len() < first + requests {
            ensure!(began.elapsed() < PATIENCE, "the server has stopped answering");
            thread::sleep(Duration::from_millis(20));
        }
        let mut times = latencies()[first..].to_vec();
        times.sort();
        Ok(times[times.len() / 2])
    }

    /// Each request comes after a pause that varies, so that some share a batch and some do not.
    fn send(&self, server: &Server, client: u64) -> Result<()> {
        for turn in (client..).step_by(CLIENTS as usize).take_while(|_| !self.is_over.load(Relaxed)) {
            let began = Instant::now();
            server.generate(1, ANSWER_TOKENS)?;
            let latency = began.elapsed();
            self.latencies.lock().expect("no panic").push(latency);
            thread::sleep(Duration::from_millis(turn * 137 % 400));
        }
        Ok(())
    }
}
