//! The server as a child process, and a client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

const SENTENCE: &str = "Tell me a long story about a river, a mill and a bridge. ";

pub struct Server {
    process: Process,
    address: SocketAddr,
    logdir: TempDir,
}

/// A child that is killed when this is dropped.
pub struct Process(pub Child);

pub struct Answer {
    pub request: u64,
    pub tokens: usize,
}

impl Server {
    pub fn start(model: Option<&Path>) -> Result<Self> {
        let logdir = tempfile::tempdir()?;
        let mut command = Command::new(env::current_exe()?.with_file_name("tracewright-demo-llm"));
        command.args(["--experiments", "--slow", "1h", "--logdir"]).arg(logdir.path());
        command.args(model.iter().flat_map(|folder| ["--model".as_ref(), folder.as_os_str()]));
        let mut process = Process(command.stdout(Stdio::piped()).spawn()?);
        let mut line = String::new();
        BufReader::new(process.0.stdout.as_mut().context("no pipe")?).read_line(&mut line)?;
        let address = line.trim().trim_start_matches("serving on ").parse().context("the server did not start")?;
        Ok(Self { process, address, logdir })
    }

    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    /// The prompt is so many sentences of 14 tokens.
    pub fn generate(&self, sentences: usize, max_tokens: usize) -> Result<Answer> {
        let stream =
            self.post("/generate", &json!({"prompt": SENTENCE.repeat(sentences), "max_tokens": max_tokens}))?;
        let events: Vec<_> = stream.lines().filter_map(|line| line.strip_prefix("data: ")).collect();
        let last: Value = serde_json::from_str(events.last().context("an empty answer")?)?;
        Ok(Answer { request: last["request"].as_u64().with_context(|| last.to_string())?, tokens: events.len() })
    }

    pub fn plant(&self, fault: &Value) -> Result<()> {
        self.post("/plant", fault).map(drop)
    }

    /// Restarts the recorder with this limit for a request, or turns it off.
    pub fn record(&self, slow: Option<Duration>) -> Result<()> {
        self.post("/record", &json!({"slow_millis": slow.map(|slow| slow.as_millis() as u64)})).map(drop)
    }

    /// The snapshots that have been saved, oldest first.
    pub fn snapshots(&self) -> Vec<PathBuf> {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files: Vec<_> = entries(self.logdir.path().join("plugins/profile")).flat_map(entries).collect();
        files.retain(|file| file.to_string_lossy().ends_with(".xplane.pb"));
        files.sort();
        files
    }

    /// In HTTP/1.0 a streamed body simply ends with the connection.
    fn post(&self, path: &str, body: &Value) -> Result<String> {
        let (mut socket, body, mut reply) = (TcpStream::connect(self.address)?, body.to_string(), String::new());
        let head = format!("POST {path} HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
        socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        socket.read_to_string(&mut reply)?;
        ensure!(reply.split(' ').nth(1) == Some("200"), "{path}: {reply}");
        Ok(reply)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
