//! Checks of a process that is killed, exits, forks or has another profiler.

use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use tracewright::xplane::Space;
use tracewright::{Session, trace_me};
use tracewright_cuda_check::bare;
use tracewright_ring_file::internal::DeadRing;
use tracewright_session::internal::Recovered;

use crate::Options;
use crate::cost::{nanos_of_a_launch, resident_mib};
use crate::gpu::Gpu;
use crate::timeline::{argument, compare, host_events, work_in};
use crate::work::{capture, capture_and_compare, round};

const KERNELS_OF_A_HOST: usize = 8;
const EXIT_CODE: i32 = 7;

/// How a program that calls `init()` ends.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Ending {
    Kill,
    Exit,
    ExitWithoutLaunch,
}

#[allow(unsafe_code)]
pub fn host(ending: Ending) -> Result<()> {
    let _guard = tracewright::init()?;
    let gpu = Gpu::open()?;
    let stream = gpu.new_stream()?;
    if !matches!(ending, Ending::ExitWithoutLaunch) {
        gpu.forget_truth()?;
        round(&gpu, &[stream], 0..KERNELS_OF_A_HOST as u64)?;
    }
    if matches!(ending, Ending::Kill) {
        thread::sleep(Duration::from_millis(500));
        thread::spawn(|| {
            thread::sleep(Duration::from_secs(1));
            // SAFETY: the call takes no pointer.
            unsafe { libc::raise(libc::SIGKILL) };
        });
        let _request = trace_me!("request");
        gpu.spin(stream, Duration::from_secs(4), 0)?;
        gpu.wait_for(stream)?;
    }
    process::exit(EXIT_CODE)
}

/// Returns its exit code.
fn run_host(ending: &str, variable: &str, folder: &Path) -> Result<Option<i32>> {
    let mut host = Command::new(env::current_exe()?);
    host.args(["host", ending]).env(variable, folder).stderr(Stdio::null());
    host.envs([("TRACEWRIGHT_CUDA", "1"), ("TRACEWRIGHT_MEMORY_BUDGET_MIB", "1")]);
    Ok(host.status()?.code())
}

fn only_entry(folder: &Path) -> Result<PathBuf> {
    Ok(fs::read_dir(folder)?.next().context("nothing was saved")??.path())
}

fn kernels_in(space: &Space) -> usize {
    work_in(space).iter().filter(|work| work.event.name() == "spin" && work.path.len() == 3).count()
}

pub fn kill(options: &Options) -> Result<String> {
    let rings = tempfile::tempdir()?;
    ensure!(run_host("kill", "TRACEWRIGHT_RING", rings.path())?.is_none(), "the host was not killed");
    let ring = only_entry(rings.path())?;
    let recovered = Recovered::read(&DeadRing::claim(&ring)?)?;
    let space = recovered.profile.space();
    ensure!(kernels_in(space) == KERNELS_OF_A_HOST, "{} kernels were recovered", kernels_in(space));
    let open: Vec<_> = host_events(space).filter(|event| argument(event, "open_at_stop").is_some()).collect();
    let names: Vec<_> = open.iter().map(|event| event.name()).collect();
    ensure!(names == ["request", "cuStreamSynchronize"], "the open spans are {names:?}");
    if let Some(folder) = &options.save {
        fs::copy(&ring, folder.join("killed.ring"))?;
    }
    Ok(format!("the earlier kernels, and a wait that had been open for {} ms", open[1].duration_ps() / 1_000_000_000))
}

pub fn exit(_: &Options) -> Result<String> {
    for (ending, expected) in [("exit", KERNELS_OF_A_HOST), ("exit-without-launch", 0)] {
        let logs = tempfile::tempdir()?;
        let code = run_host(ending, "TRACEWRIGHT_DIR", logs.path())?;
        ensure!(code == Some(EXIT_CODE), "{ending} ended with {code:?}");
        let space = Space::decode(fs::read(only_entry(&only_entry(&logs.path().join("plugins/profile"))?)?)?)?;
        ensure!(kernels_in(&space) == expected, "{ending} saved {} kernels", kernels_in(&space));
    }
    Ok("the status is the program's, and the last kernels are saved".into())
}

#[allow(unsafe_code)]
fn in_child(work: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut status = -1;
    // SAFETY: the child runs only `work` and the exit handlers, as that of a server which forks its workers does.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(30);
            process::exit(work().inspect_err(|error| eprintln!("{error:#}")).is_err().into());
        }
        libc::waitpid(child, &mut status, 0);
    }
    ensure!(status == 0, "the child ended with the wait status {status}");
    Ok(())
}

pub fn fork(_: &Options) -> Result<String> {
    let session = Session::builder().cuda(true).start()?;
    // Rust holds a lock while a thread starts, which a child must not inherit.
    thread::sleep(Duration::from_millis(200));
    in_child(|| {
        let gpu = Gpu::open()?;
        let stream = gpu.new_stream()?;
        nanos_of_a_launch(&gpu, stream, 10)?;
        let before = resident_mib()?;
        nanos_of_a_launch(&gpu, stream, 500)?;
        let growth = resident_mib()? - before;
        ensure!(growth < 4.0, "the child has grown by {growth} MiB");
        Ok(())
    })
    .context("before CUDA was started")?;
    let gpu = Gpu::open()?;
    let stream = [gpu.new_stream()?];
    gpu.forget_truth()?;
    round(&gpu, &stream, 0..8)?;
    in_child(|| Ok(())).context("after CUDA was started")?;
    round(&gpu, &stream, 0..8)?;
    Ok(format!(
        "a child uses the GPU and does not grow; the parent has {}",
        compare(session.stop()?.space(), &gpu.truth()?)?
    ))
}

/// The other profiler comes after a capture of ours, keeps its records through a second, and then makes way for a third.
pub fn second_subscriber(_: &Options) -> Result<String> {
    let gpu = Gpu::open()?;
    let stream = [gpu.new_stream()?];
    capture_and_compare(&gpu, || round(&gpu, &stream, 0..8))?;

    let other = bare::Tracer::start(false).context("after our capture")?;
    let profile = capture(&gpu, || round(&gpu, &stream, 0..8))?;
    let is_told = matches!(profile.warnings(), [warning] if warning.contains("another profiler"));
    ensure!(is_told && work_in(profile.space()).is_empty(), "{:?}", profile.warnings());
    ensure!(host_events(profile.space()).filter(|event| event.name().starts_with("layer")).count() == 8);
    // Forgetting the truth is a memset.
    let records = other.stop().record_count;
    ensure!(records == 9, "the other profiler has {records} records");

    capture_and_compare(&gpu, || round(&gpu, &stream, 0..8)).context("after the other profiler")?;
    Ok("one warning; our spans and its records are whole, and each can start after the other".into())
}
