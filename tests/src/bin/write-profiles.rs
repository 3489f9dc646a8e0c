//! Writes the profiles that tests/interop opens in JAX and XProf, one log folder each, and a page for promtool.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, mem, thread};

use anyhow::{Context, Result, bail};
use tracewright::prometheus::ScrapePage;
use tracewright::xplane::Value;
use tracewright::{
    CounterTracks, Profile, Profiler, ProfilerError, SaveError, Session, SpaceBuilder, TraceMe, activity, instant,
    stats, step, trace_me,
};
use tracewright_tests::{capture, on_thread};

fn main() -> Result<()> {
    let root = PathBuf::from(env::args_os().nth(1).context("usage: write-profiles FOLDER")?);
    capture(every_form).save(root.join("forms"))?;
    capture(awkward_text).save(root.join("text"))?;
    capture(operations).save(root.join("operations"))?;
    capture(requests).save(root.join("requests"))?;
    capture(reserved_keys).save(root.join("reserved"))?;
    capture(batch_of_requests).save(root.join("batch"))?;
    capture(|| nest(520)).save(root.join("deep"))?;
    markup(&root)?;
    capture(|| ()).save(root.join("empty"))?;
    awkward_tracks()?.save(root.join("tracks"))?;
    timeline()?.save(root.join("timeline"))?;
    fs::write(root.join("awkward.prom"), awkward_page())?;
    oversized(&root.join("oversized"))
}

/// Keys like Glow's, and others that collide or that the format cannot take as they are.
fn awkward_page() -> String {
    let page = ScrapePage::new();
    let glows = ["glow.devices.used_memory.total", "glow.devices_used.cpu", "glow.queue.current.occupancy.10k"];
    let others = ["", "🦀", "9 lives", "camelCase", "x:y", "x.y", "x_y", "x_y_count", "x_y_sum", "say \"hi\"\\\n\r\0"];
    for key in glows.into_iter().chain(others) {
        stats().add_time_series_value(key, -1.0);
        [2, -3].into_iter().for_each(|amount| stats().increment_counter(key, amount));
    }
    page.render()
}

fn work() {
    thread::sleep(Duration::from_micros(300));
}

fn every_form() {
    drop(trace_me!("typed", int = -7, uint = u64::MAX, float = 0.25, flag = true, text = "007"));
    trace_me!(name: format!("layer {}", 3), early = 1).append("late", || "added");
    drop(TraceMe::from_text(1, || "conv#k=3,shape=[1,2]#"));
    instant!("moment", n = 1);
    let waiting = activity!("queued", request = 9);
    on_thread("worker", || drop((waiting, trace_me!("on worker"))));

    let (first, second) = (trace_me!("first"), trace_me!("second"));
    drop(first);
    work();
    drop(second);
    mem::forget(trace_me!("unfinished"));
}

const AWKWARD_TEXTS: [&str; 8] =
    ["say \"hi\"", "back\\slash", "nul\0inside", "🦀", "layer#3#", "my_crate::attn", "<b>\n", ""];

fn awkward_tracks() -> Result<Profile> {
    let session = Session::builder().profiler(CounterTracks::new()).start()?;
    AWKWARD_TEXTS
        .into_iter()
        .chain(["name:Type", "latency:p99", "MemcpyHToD bytes", "a/b_1:", "Iterator::Map"])
        .for_each(|key| stats().set_counter(key, -(1 << 53)));
    [("small", 1.25e-9), ("not a number", f64::NAN)]
        .into_iter()
        .for_each(|(key, value)| stats().add_time_series_value(key, value));
    drop(trace_me!("beside a span"));
    Ok(session.stop()?)
}

fn awkward_text() {
    for text in AWKWARD_TEXTS {
        let _span = trace_me!(name: text, text = text);
    }
    drop(trace_me!("numbers", nan = f64::NAN, infinite = f64::NEG_INFINITY));
    on_thread("thread \"🦀\"", || instant!("named"));
}

/// Two requests at once, whose parts end on other threads than they do.
fn requests() {
    let requests = [7, 8].map(|id| (id, activity!("request", request = id)));
    for part in ["queue", "prefill", "decode"] {
        let parts = requests.each_ref().map(|&(id, _)| activity!(name: part, request = id));
        work();
        on_thread(part, || drop(parts));
    }
}

fn operations() {
    for n in 0..4_u64 {
        let _step = step!("infer", n);
        let _block = trace_me!("encoder/block:Block");
        work();
        for _ in 0..3 {
            let _span = trace_me!("encoder/dense:MatMul");
            work();
        }
    }
}

/// The steps of `operations`, with arguments whose keys mean something to XProf.
fn reserved_keys() {
    for n in 0..4_u64 {
        let _step = step!("infer", n, group_id = 7, iter_num = 99, graph_type = "cuda");
        let _span =
            trace_me!("work", group_id = "a", step_name = "other", correlation_id = "abc", tf_op = "dense:MatMul");
        instant!(
            "MemoryAllocation",
            allocator_name = "pool",
            bytes_allocated = 4096 * (n + 1),
            allocation_bytes = 4096_usize
        );
        work();
    }
}

/// A batch that serves three requests, in the form that the manual gives for XProf.
fn batch_of_requests() {
    let links = [0, 1, 2].map(|n| on_thread("handler", || step!("request", n).produce()));
    let batch = step!("batch", 0);
    for link in links {
        batch.consume(link);
        trace_me!("take").consume(link);
    }
    work();
}

fn nest(depth: u32) {
    let _span = trace_me!("level");
    if depth > 1 { nest(depth - 1) } else { work() }
}

/// Markup wherever a program has a say, in three runs a side for a comparison.
fn markup(root: &Path) -> Result<()> {
    const MARKUP: &str = "</script><b>";
    const MORE: &str = "\"'><img src=x onerror=alert(1)></style></svg><!--";
    tracewright::set_label(MARKUP, MORE);
    for (side, repeats) in [("markup", 1), ("markup-slower", 4)].into_iter().cycle().take(6) {
        let session = Session::builder().profiler(CounterTracks::new()).start()?;
        on_thread(MARKUP, || {
            for n in 0..12_u64 {
                let step = step!(name: MARKUP, n);
                step.append(MARKUP, || if n % 2 == 0 { MARKUP } else { MORE });
                stats().set_counter(MARKUP, n as i64);
                let _span = trace_me!(name: MORE);
                // The odd steps are a kind of their own, and one of them is slow for that kind.
                (0..repeats * if n == 7 { 25 } else { 1 + 4 * (n % 2) }).for_each(|_| work());
            }
        });
        session.stop()?.save(root.join(side))?;
    }
    Ok(())
}

/// Events whose times a clock would rarely give: equal starts and ends, and no length.
struct Exact;

impl Profiler for Exact {
    fn name(&self) -> &str {
        "of exact times"
    }

    fn start(&mut self) -> Result<(), ProfilerError> {
        Ok(())
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        Ok(())
    }

    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        let mut line = data.host_plane().line(0, "exact");
        for (name, micros) in [
            ("outer", 0..900),
            ("same extent", 0..900),
            ("same start", 0..300),
            ("no length", 0..0),
            ("adjacent", 300..600),
            ("between", 300..300),
            ("same end", 800..900),
            ("after", 900..900),
        ] {
            line.add_event(name, micros.start * 1000..micros.end * 1000, []);
        }
        let names =
            ["<script>alert(1)</script>", "a;b", "'q\" & ]]>", "new\nline", "\u{1b}[31mred", "ends in 7", "# x_[k]"];
        for (name, place) in names.into_iter().zip(1..) {
            let start = place * 1_000_000;
            line.add_event(
                name,
                start..start + 900_000,
                [(name, Value::Text(name.into())), ("raw", Value::Bytes(b"\0a"))],
            );
        }
        let mut counters = data.host_plane().line(1, "_counters_");
        for sample in 0..4 {
            let nanos = sample * 1_000_000..sample * 1_000_000;
            counters.add_event("queue depth", nanos.clone(), [("value", Value::Uint(sample * sample))]);
            counters.add_event("load", nanos, [("value", Value::Float(sample as f64 / 4.0))]);
        }
        Ok(())
    }
}

/// Those, and links that fan out, fan in, and reach a span that began before they did.
fn timeline() -> Result<Profile> {
    let session = Session::builder().profiler(Exact).start()?;
    let waiting = trace_me!("waiting");
    let links = on_thread("client", || ["first", "second"].map(|name| (trace_me!(name: name).produce(), work()).0));
    waiting.consume(links[0]);
    drop(waiting);
    let batch = trace_me!("batch");
    links.into_iter().for_each(|link| batch.consume(link));
    drop(batch);
    Ok(session.stop()?)
}

/// A real profile of over 2 GiB, which must be refused and then open once trimmed.
fn oversized(log_dir: &Path) -> Result<()> {
    let session = Session::builder().memory_budget(usize::MAX).start()?;
    let (ballast, long) = ("x".repeat(1 << 20), trace_me!("long"));
    (0..2100).for_each(|_| instant!("short", ballast = ballast));
    drop(long);
    let mut profile = session.stop()?;
    let Err(SaveError::TooLarge { limit, .. }) = profile.save(log_dir) else {
        bail!("an oversized profile was not refused")
    };
    profile.drop_shortest_events(limit);
    profile.save(log_dir)?;
    Ok(())
}
