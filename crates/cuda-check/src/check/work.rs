//! Checks that the work in a profile is the work that ran.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tracewright::analysis::Slowest;
use tracewright::{FlightRecorder, Profile, Session, step, trace_me};
use tracewright_cupti::internal::{cupti, layout};

use crate::Options;
use crate::gpu::{COPIED_BYTES, Gpu, Handle};
use crate::timeline::{argument, compare, host_events, layer, time_of, work_in};

/// Launches a kernel for each tag, on the streams in turn, and waits for them.
pub fn round(gpu: &Gpu, streams: &[Handle], tags: impl IntoIterator<Item = u64>) -> Result<()> {
    let _round = trace_me!("round");
    for (tag, &stream) in tags.into_iter().zip(streams.iter().cycle()) {
        let _layer = layer(tag);
        gpu.spin(stream, time_of(tag), tag)?;
    }
    streams.iter().try_for_each(|&stream| gpu.wait_for(stream))
}

pub fn capture(gpu: &Gpu, work: impl FnOnce() -> Result<()>) -> Result<Profile> {
    gpu.forget_truth()?;
    let session = Session::builder().cuda(true).start()?;
    work()?;
    Ok(session.stop()?)
}

pub fn capture_and_compare(gpu: &Gpu, work: impl FnOnce() -> Result<()>) -> Result<String> {
    compare(capture(gpu, work)?.space(), &gpu.truth()?)
}

pub fn two_streams(_: &Options) -> Result<String> {
    let gpu = Gpu::open()?;
    let streams = [gpu.new_stream()?, gpu.new_stream()?];
    let profile = capture(&gpu, || (0..400).try_for_each(|_| round(&gpu, &streams, 0..8)))?;
    let lines: BTreeSet<_> = work_in(profile.space()).iter().map(|work| work.line).collect();
    ensure!(lines.len() == 2, "the lines are {lines:?}");
    compare(profile.space(), &gpu.truth()?)
}

pub fn two_threads(_: &Options) -> Result<String> {
    let gpu = Gpu::open()?;
    let serve = move |first_tag: u64| {
        gpu.use_on_this_thread()?;
        let stream = gpu.new_stream()?;
        (0..200).try_for_each(|_| round(&gpu, &[stream], first_tag..first_tag + 4))
    };
    capture_and_compare(&gpu, || {
        let threads = [0, 4].map(|first_tag| thread::spawn(move || serve(first_tag)));
        threads.into_iter().try_for_each(|thread| thread.join().expect("no panic"))
    })
}

pub fn kept_request(_: &Options) -> Result<String> {
    let gpu = Gpu::open()?;
    let stream = gpu.new_stream()?;
    let recorder = FlightRecorder::builder().cuda(true).memory_budget(1 << 20).start()?;
    for number in 0..40_u64 {
        let _request = step!("request", number);
        gpu.spin(stream, Duration::from_millis(if number == 20 { 500 } else { 1 }), 0)?;
        gpu.wait_for(stream)?;
    }
    (0..200_000).for_each(|_| drop(trace_me!("later")));
    let profile = recorder.snapshot()?;
    ensure!(work_in(profile.space()).is_empty(), "the ring still has the requests");
    let text = Slowest::of(profile.space())?.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    ensure!(text.contains("request 20 took") && text.contains("spin grew most"), "{text}");
    Ok("a request that the ring has overwritten is explained by its kernel".into())
}

pub fn copies(_: &Options) -> Result<String> {
    let gpu = Gpu::open()?;
    let profile = capture(&gpu, || {
        let _layer = layer(0);
        gpu.move_memory()
    })?;
    let mut found = Vec::new();
    for work in work_in(profile.space()) {
        let size = argument(&work.event, "memcpy_details").or(argument(&work.event, "memset_details"));
        ensure!(size == Some(format!("size:{COPIED_BYTES}").into()), "{} has {size:?}", work.event.name());
        ensure!(work.event.annotation() == ["layer 0"] && work.event.duration_ps() > 0);
        found.push((work.event.name(), work.path.last().context("no launch")?.name()));
    }
    let expected = [("Memset", "cuMemsetD8"), ("MemcpyH2D", "cuMemcpyHtoD"), ("MemcpyD2H", "cuMemcpyDtoH")];
    ensure!(found == expected, "the work and its launches are {found:?}");
    Ok("a memset and two copies, each with its size and its launch".into())
}

pub fn graph_of(gpu: &Gpu, stream: Handle, tag: u64, kernels: usize) -> Result<Handle> {
    gpu.capture(stream, || (0..kernels).try_for_each(|_| gpu.spin(stream, time_of(tag), tag)))
}

pub fn run_graph(gpu: &Gpu, stream: Handle, tag: u64, graph: Handle) -> Result<()> {
    let _round = trace_me!("round");
    let in_layer = layer(tag);
    gpu.launch_graph(graph, stream)?;
    drop(in_layer);
    gpu.wait_for(stream)
}

/// One graph is older than the first capture, and both are launched in a second.
pub fn graphs(_: &Options) -> Result<String> {
    let gpu = Gpu::open()?;
    let stream = gpu.new_stream()?;
    let mut graphs = vec![graph_of(&gpu, stream, 0, 300)?];
    gpu.launch_graph(graphs[0], stream)?;
    gpu.wait_for(stream)?;
    let run_each = |graphs: &[Handle]| {
        let mut launches = graphs.iter().zip(0..).cycle().take(10);
        launches.try_for_each(|(&graph, tag)| run_graph(&gpu, stream, tag, graph))
    };
    capture_and_compare(&gpu, || {
        graphs.push(graph_of(&gpu, stream, 1, 20)?);
        run_each(&graphs)
    })?;
    capture_and_compare(&gpu, || run_each(&graphs))
}

/// Other code in the process has asked CUPTI for one record of each graph.
pub fn whole_graphs(_: &Options) -> Result<String> {
    let gpu = Gpu::open()?;
    let stream = gpu.new_stream()?;
    let profile = capture(&gpu, || {
        cupti()?.enable(layout::GRAPH.kind)?;
        run_graph(&gpu, stream, 3, graph_of(&gpu, stream, 3, 20)?)
    })?;
    let (truth, work) = (gpu.truth()?, work_in(profile.space()));
    let ([first, .., last], [graph]) = (&truth[..], &work[..]) else { anyhow::bail!("{} events", work.len()) };
    let error = graph.event.duration_ps() as f64 / 1000.0 / (last.end - first.start) as f64 - 1.0;
    ensure!(graph.event.annotation() == ["layer 3"] && error.abs() <= 0.05, "the duration is off by {error}");
    Ok(format!("one event for the graph, within {:.1}% of its kernels' own clock", 100.0 * error.abs()))
}

pub fn runtime(_: &Options) -> Result<String> {
    let gpu = Gpu::open()?;
    let stream = gpu.new_stream()?;
    capture_and_compare(&gpu, || {
        let _round = trace_me!("round");
        for tag in 0..50 {
            let _layer = layer(tag);
            gpu.spin_through_runtime(stream, time_of(tag), tag)?;
        }
        gpu.wait_for(stream)
    })
}

/// The session starts before CUDA does, as under `init()`.
pub fn after_idling(options: &Options) -> Result<String> {
    let session = Session::builder().cuda(true).start()?;
    let gpu = Gpu::open()?;
    let stream = [gpu.new_stream()?];
    gpu.forget_truth()?;
    round(&gpu, &stream, 0..8)?;
    thread::sleep(Duration::from_secs(options.idle_seconds));
    round(&gpu, &stream, 0..8)?;
    let figures = compare(session.stop()?.space(), &gpu.truth()?)?;
    capture_and_compare(&gpu, || round(&gpu, &stream, 0..8)).context("in a second capture")?;
    Ok(format!("across {} s: {figures}", options.idle_seconds))
}

/// A stop keeps the work that was launched and is still queued, and a snapshot names a kernel that does not end.
pub fn unfinished_work(_: &Options) -> Result<String> {
    let gpu = Gpu::open()?;
    let [stream, other] = [gpu.new_stream()?, gpu.new_stream()?];
    let queued = capture(&gpu, || (0..10).try_for_each(|tag| gpu.spin(stream, Duration::from_millis(5), tag)))?;
    ensure!(work_in(queued.space()).len() == 10 && queued.lost_events() == 0, "{:?}", queued.warnings());

    let recorder = FlightRecorder::builder().cuda(true).start()?;
    gpu.spin(stream, Duration::from_secs(4), 0)?;
    round(&gpu, &[other], 1..4)?;
    let snapshot = recorder.snapshot()?;
    let is_named = snapshot.warnings().iter().any(|warning| warning.contains("The first is spin"));
    ensure!(is_named && snapshot.lost_events() == 1, "{:?}", snapshot.warnings());
    ensure!(work_in(snapshot.space()).len() == 3, "the kernels behind the unfinished one are missing");
    gpu.wait_for(stream)?;
    Ok("10 queued kernels are kept at a stop, and a snapshot names the one that is stuck".into())
}

/// CUPTI does not say when that wait ends, and the flight recorder must not keep it open for ever.
pub fn stop_during_wait(_: &Options) -> Result<String> {
    let gpu = Gpu::open()?;
    let (stream, recorder) = (gpu.new_stream()?, FlightRecorder::builder().cuda(false).start()?);
    let session = Session::builder().cuda(true).start()?;
    gpu.spin(stream, Duration::from_millis(1500), 0)?;
    let waiter = thread::spawn(move || gpu.use_on_this_thread().and_then(|()| gpu.wait_for(stream)));
    thread::sleep(Duration::from_millis(300));
    drop(session);
    waiter.join().expect("no panic")?;
    let snapshot = recorder.snapshot()?;
    ensure!(host_events(snapshot.space()).any(|event| event.name() == "cuStreamSynchronize"), "the wait has no span");
    ensure!(snapshot.clipped_spans() == 0, "the wait's span never ended");
    Ok("the wait's span ends with the tracing".into())
}
