//! A line on standard error while work goes on. It shows only on a terminal, and not for quick work.

use std::io::{self, IsTerminal, Read, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tracewright_process::internal::Inert;

const DELAY: Duration = Duration::from_millis(200);
const TICK: Duration = Duration::from_millis(100);

pub struct Progress {
    bar: ProgressBar,
    /// Dropping the sender ends the thread.
    ticker: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub fn start() -> Self {
        let bar = ProgressBar::hidden();
        let ticker = io::stderr().is_terminal().then(|| {
            let (bar, (alive, done)) = (bar.clone(), mpsc::channel());
            let is_running = move |wait| done.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            let ticker = thread::spawn(move || {
                if is_running(DELAY) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    bar.tick();
                    while is_running(TICK) {
                        bar.tick();
                    }
                }
            });
            (alive, ticker)
        });
        Self { bar, ticker }
    }

    /// For work that must not disturb another line of progress.
    pub fn hidden() -> Self {
        Self { bar: ProgressBar::hidden(), ticker: None }
    }

    pub fn reading<R: Read>(&self, name: &str, bytes: u64, file: R) -> impl Read + use<R> {
        self.bar.set_length(bytes);
        self.stage("reading", name, "{percent}%");
        self.bar.wrap_read(file)
    }

    pub fn skimming(&self, name: &str) {
        self.stage("reading", name, "");
    }

    pub fn reading_files(&self, count: usize) {
        self.bar.set_length(count as u64);
        self.stage("reading", "profiles", "{bar:24} {pos}/{len}");
    }

    pub fn count_file(&self) {
        self.bar.inc(1);
    }

    pub fn capturing(&self, hosts: &str) {
        self.stage("capturing", hosts, "");
    }

    /// Shows how much of the time that a comparison may take has gone.
    #[cfg(unix)]
    pub fn comparing(&self, pair: usize, spent: Duration, limit: Duration) {
        if self.bar.message().is_empty() {
            self.bar.set_length(limit.as_millis() as u64);
            self.stage("comparing", "", "{bar:24}");
        }
        self.bar.set_position(spent.as_millis() as u64);
        self.bar.set_message(format!("pair {pair}, for up to {}", humantime::format_duration(limit)));
    }

    pub fn analysing(&self, name: &str) {
        self.stage("analysing", name, "");
    }

    pub fn writing(&self, name: &str, out: impl Write) -> impl Write {
        self.stage("writing", name, "{bytes}");
        self.bar.wrap_write(out)
    }

    /// A line on standard error that stays.
    pub fn tell(&self, text: &str) {
        self.bar.suspend(|| crate::terminal::tell(text));
    }

    fn stage(&self, verb: &str, name: &str, amount: &str) {
        let template = format!("{{spinner}} {{elapsed}} {verb} {amount} {{wide_msg}}");
        self.bar.set_style(ProgressStyle::with_template(&template).expect("the template is fixed"));
        self.bar.set_position(0);
        self.bar.set_message(Inert(name).to_string());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((alive, ticker)) = self.ticker.take() {
            drop(alive);
            let _ = ticker.join();
        }
        self.bar.finish_and_clear();
    }
}
