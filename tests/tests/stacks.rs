//! Stack samples: what they find, and that taking them leaves the program alone.

#![cfg(all(target_os = "linux", not(tracewright_portable)))]
#![allow(unsafe_code)]

use std::ffi::{CString, c_int, c_void};
use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Output};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, mem, ptr, thread};

use tempfile::tempdir;
use tracewright::analysis::summary::{FunctionShare, InsideSummary, SummaryOptions};
use tracewright::analysis::{SelectionError, Slowest};
use tracewright::remote::{Capture, CaptureService};
use tracewright::xplane::Space;
use tracewright::xplane::internal::stacks;
use tracewright::{FlightRecorder, Profile, Session, Summary, trace_me};
use tracewright_tests::{capture, compute, on_thread, read, recover_only_ring, ring_folder, saved_files};
use tracewright_tests::{status_of_child_with_threads, turn};

const PROGRAM: &str = env!("CARGO_BIN_EXE_sampled-program");
const BRIEFLY: Duration = Duration::from_millis(150);

fn run(program: impl AsRef<Path>, case: &str, variables: &[(&str, &str)]) -> Output {
    let mut command = Command::new(program.as_ref());
    command.arg(case).env_clear().env("TRACEWRIGHT_SAMPLE_HZ", "199").envs(variables.iter().copied()).output().unwrap()
}

fn profile_of(program: impl AsRef<Path>, case: &str, variables: &[(&str, &str)]) -> Space {
    let logs = tempdir().unwrap();
    let output = run(program, case, &[&[("TRACEWRIGHT_DIR", logs.path().to_str().unwrap())], variables].concat());
    assert!(output.status.success(), "{output:?}");
    read(saved_files(logs.path()).last().unwrap())
}

fn sampled(work: impl FnOnce()) -> Profile {
    let session = Session::builder().sample_hz(199).start().unwrap();
    work();
    session.stop().unwrap()
}

fn try_inside(space: &Space, name: &str) -> Result<Summary, SelectionError> {
    let mut options = SummaryOptions::default();
    options.inside = Some(name.into());
    Summary::with_options(space, &options)
}

fn inside(space: &Space, name: &str) -> (InsideSummary, Vec<FunctionShare>) {
    let summary = try_inside(space, name).unwrap();
    (summary.inside.unwrap(), summary.functions)
}

fn total_share(functions: &[FunctionShare], name: &str) -> f64 {
    functions.iter().find(|function| function.name == name).map_or(0.0, |function| function.total_share)
}

#[inline(never)]
fn known_work() {
    let _span = trace_me!("work");
    compute(BRIEFLY);
}

#[track_caller]
fn assert_has_known_work(space: &Space) {
    let (inside, functions) = inside(space, "work");
    assert!(
        inside.samples >= 3 && total_share(&functions, "stacks::known_work") > 0.9 * (1.0 - inside.inferred_share),
        "{inside:?} {functions:?}"
    );
}

#[test]
fn a_split_of_three_to_one_on_a_pool_is_found_in_a_session_and_in_a_first_ring() {
    let _turn = turn();
    for variables in [&[][..], &[("TRACEWRIGHT_SLOW", "none=1s")]] {
        let (inside, functions) = inside(&profile_of(PROGRAM, "pool", variables), "forward");
        for (name, share) in [("sampled_program::three_parts", 0.75), ("sampled_program::one_part", 0.25)] {
            assert!((total_share(&functions, name) - share).abs() < 0.05, "{functions:?}");
        }
        assert!(inside.inferred_share > 0.95 && inside.cut_share < 0.05, "{inside:?}");
        assert!((functions.iter().map(|function| function.self_share).sum::<f64>() - 1.0).abs() < 1e-9);
    }
}

#[test]
fn time_is_given_by_program_and_library() {
    let _turn = turn();
    let (inside, _) = inside(&profile_of(PROGRAM, "pool", &[]), "forward");
    let total = |start: &str| {
        inside.libraries.iter().find(|library| library.name.starts_with(start)).map(|library| library.total_share)
    };
    assert!(total("sampled-program") > Some(0.9) && total("libc.so") > Some(0.9), "{inside:?}");
    assert!((inside.libraries.iter().map(|library| library.self_share).sum::<f64>() - 1.0).abs() < 0.05, "{inside:?}");
}

#[test]
fn slowest_names_the_function_and_the_allocation_that_grew() {
    let _turn = turn();
    let slowest = Slowest::of(&profile_of(PROGRAM, "slow-step", &[])).unwrap();
    let slow = &slowest.slowest[0];
    let grown: Vec<_> =
        slow.allocations.iter().map(|grown| (grown.path.to_string(), grown.excess_bytes >> 20)).collect();
    assert!(matches!(&*grown, [(path, 62..=63)] if path == "infer > lookup"), "{slowest}");
    assert!(slow.functions.iter().any(|function| function.name == "sampled_program::rebuild_cache"), "{slowest}");
    assert!(slow.functions.iter().all(|function| !function.name.ends_with("usual_work")), "{slowest}");
}

#[test]
fn a_killed_process_leaves_named_samples_in_its_ring() {
    let _turn = turn();
    let rings = ring_folder();
    run(PROGRAM, "leak-until-killed", &[("TRACEWRIGHT_RING", rings.path().to_str().unwrap())]);
    let recovered = recover_only_ring(rings.path());
    let (inside, functions) = inside(recovered.profile.space(), "last");
    assert!(recovered.gaps.is_empty() && inside.samples >= 5, "{inside:?}");
    assert!(total_share(&functions, "sampled_program::rebuild_cache") > 0.9, "{functions:?}");
}

#[test]
fn a_stripped_program_gives_offsets_and_a_hint_unless_its_debug_file_is_beside_it() {
    let _turn = turn();
    let folder = tempdir().unwrap();
    let stripped = folder.path().join("my server");
    assert!(Command::new("strip").arg(PROGRAM).arg("-o").arg(&stripped).status().unwrap().success());
    let space = profile_of(&stripped, "slow-step", &[]);
    let (inside, functions) = inside(&space, "lookup");
    let always_there = functions.iter().filter(|function| function.total_share > 0.9);
    assert!(always_there.filter(|function| function.name.starts_with("my server+0x")).count() > 3, "{functions:?}");
    assert!(inside.cut_share < 0.05 && space.warnings().concat().contains("my server is stripped"));

    let objcopy = |arguments: &[&str]| Command::new("objcopy").args(arguments).current_dir(&folder).status().unwrap();
    assert!(objcopy(&["--only-keep-debug", PROGRAM, "server.debug"]).success());
    assert!(objcopy(&["--add-gnu-debuglink=server.debug", "my server"]).success());
    let space = profile_of(&stripped, "slow-step", &[]);
    assert!(total_share(&self::inside(&space, "lookup").1, "sampled_program::rebuild_cache") > 0.9);
    assert!(!space.warnings().concat().contains("is stripped"));
}

#[test]
fn sampling_is_off_until_asked_for_and_a_wrong_rate_is_named() {
    let _turn = turn();
    assert_eq!(try_inside(capture(known_work).space(), "work").unwrap_err(), SelectionError::NoStackSamples);
    assert!(stacks(&profile_of(PROGRAM, "slow-step", &[("TRACEWRIGHT_SAMPLE_HZ", "0")])).is_none());
    for rate in ["fast", "-1", "1001", "1.5"] {
        let output = run(PROGRAM, "slow-step", &[("TRACEWRIGHT_SAMPLE_HZ", rate)]);
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.success() && said.contains(&format!("\"{rate}\" in TRACEWRIGHT_SAMPLE_HZ; give")),
            "{said}"
        );
    }
    let profile = Session::builder().sample_hz(5000).start().unwrap().stop().unwrap();
    assert!(profile.warnings()[0].contains("no stack samples: the rate is 5000"));
    assert_eq!(try_inside(sampled(known_work).space(), "wor").unwrap_err(), SelectionError::NoSuchSpan("wor".into()));
}

#[test]
fn a_ring_a_session_and_a_remote_capture_share_the_sampler() {
    let _turn = turn();
    let recorder = FlightRecorder::builder().sample_hz(97).start().unwrap();
    let at_two_rates = sampled(|| (0..4).for_each(|_| known_work()));
    let (inside, _) = inside(at_two_rates.space(), "work");
    let own_millis = inside.cpu_ps as f64 / 1e9 * (1.0 - inside.inferred_share);
    assert!((400.0..650.0).contains(&own_millis), "{inside:?}");
    let listener = CaptureService::new().session(|session| session.sample_hz(199)).listen_on("127.0.0.1:0").unwrap();
    let is_done = AtomicBool::new(false);
    let mut hosts = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                known_work();
            }
        });
        let hosts = Capture::lasting(10 * BRIEFLY).run(&[listener.address().to_string()]);
        is_done.store(true, SeqCst);
        hosts
    });
    assert_has_known_work(&hosts.remove(0).unwrap());
    assert_has_known_work(recorder.snapshot().unwrap().space());
}

static SIGNALS_SEEN: AtomicU32 = AtomicU32::new(0);

extern "C" fn count_signal(_: c_int) {
    SIGNALS_SEEN.fetch_add(1, SeqCst);
}

fn handle(signal: c_int) {
    // SAFETY: the handler only adds to an atomic.
    unsafe { libc::signal(signal, count_signal as extern "C" fn(c_int) as usize) };
}

fn signals_seen_after_raising(signal: c_int) -> u32 {
    signal_hook::low_level::raise(signal).unwrap();
    SIGNALS_SEEN.swap(0, SeqCst)
}

#[test]
fn the_programs_own_handlers_get_their_signals_and_no_others() {
    let _turn = turn();
    let status = status_of_child_with_threads(|| {
        // SAFETY: this undoes what earlier tests of this process have installed.
        unsafe { libc::signal(libc::SIGURG, libc::SIG_DFL) };
        let profile = sampled(|| {
            handle(libc::SIGPROF);
            known_work();
            assert_eq!(signals_seen_after_raising(libc::SIGPROF), 1);
        });
        assert_has_known_work(profile.space());

        let profile = sampled(|| {
            handle(libc::SIGURG);
            while SIGNALS_SEEN.swap(1, SeqCst) != 1 {
                known_work();
            }
        });
        assert!(profile.warnings().concat().contains("the program set its own action for SIGURG"));
        sampled(known_work).warnings().concat().contains("the program has replaced the handler for SIGURG")
    });
    assert_eq!(status, 0);
    let output = run(PROGRAM, "own-handler", &[("TRACEWRIGHT_SAMPLE_HZ", "")]);
    assert_eq!(String::from_utf8_lossy(&output.stdout), "signals: 1, sampled: true\n", "{output:?}");
}

#[test]
fn no_call_is_interrupted_and_errno_is_kept() {
    let _turn = turn();
    let profile = sampled(|| {
        let _span = trace_me!("work");
        for _ in 0..1500 {
            // SAFETY: the address is that of this thread's `errno`, and the calls have no descriptors to look at.
            unsafe {
                libc::__errno_location().write(77);
                compute(Duration::from_micros(200));
                assert_eq!(libc::__errno_location().read(), 77);
                assert_eq!(libc::nanosleep(&libc::timespec { tv_sec: 0, tv_nsec: 50_000 }, ptr::null_mut()), 0);
            }
        }
    });
    assert!(inside(profile.space(), "work").0.samples > 0);
}

#[test]
fn a_child_is_not_sampled_until_it_asks_and_exec_is_safe() {
    let _turn = turn();
    let recorder = FlightRecorder::builder().sample_hz(199).start().unwrap();
    let status = status_of_child_with_threads(|| {
        assert!(fs::read_to_string("/proc/self/timers").unwrap_or_default().is_empty());
        assert_has_known_work(sampled(known_work).space());
        let _session = Session::builder().sample_hz(1000).start().unwrap();
        known_work();
        let [shell, flag, script] =
            [c"/bin/sh", c"-c", c"i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done"].map(|text| text.as_ptr());
        // SAFETY: each argument is a C string, and the list ends with null.
        unsafe { libc::execl(shell, shell, flag, script, ptr::null::<u8>()) };
        false
    });
    known_work();
    assert_eq!(status, 0);
    assert_has_known_work(recorder.snapshot().unwrap().space());
}

#[test]
fn a_thread_that_blocks_the_signal_counts_as_lost() {
    let _turn = turn();
    let profile = sampled(|| {
        on_thread("blocker", || {
            // SAFETY: the set is plain data, and each pointer is to it.
            unsafe {
                let mut all = mem::zeroed();
                libc::sigfillset(&mut all);
                libc::pthread_sigmask(libc::SIG_BLOCK, &all, ptr::null_mut());
            }
            (0..4).for_each(|_| known_work());
        })
    });
    let (inside, _) = inside(profile.space(), "work");
    assert!(inside.samples == 0 && inside.lost_samples >= 100, "{inside:?}");
    assert!(profile.warnings().concat().contains("has had no stack samples"));
}

/// Two libraries that differ only in their one function's name. Each is loaded, run so many times, and unloaded.
fn profile_of_libraries_in_turn(turns: usize, runs: u32) -> Profile {
    let folder = tempdir().unwrap();
    let libraries = LIBRARIES.map(|name| {
        let [source, library] = ["c", "so"].map(|extension| folder.path().join(format!("{name}.{extension}")));
        fs::write(&source, format!("void {name}(void) {{ for (volatile int i = 0; i < 2000000; i++); }}")).unwrap();
        assert!(
            Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).status().unwrap().success()
        );
        (name, library)
    });
    sampled(|| {
        for (name, library) in libraries.iter().cycle().take(turns) {
            let _span = trace_me!(name: *name);
            let [path, symbol] = [library.to_str().unwrap(), name].map(|text| CString::new(text).unwrap());
            // SAFETY: the library was built above, and its function has this type.
            unsafe {
                let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
                let function = mem::transmute::<*mut c_void, extern "C" fn()>(libc::dlsym(handle, symbol.as_ptr()));
                (0..runs).for_each(|_| function());
                if turns == LIBRARIES.len() {
                    // The last samples are named in the meantime.
                    thread::sleep(3 * BRIEFLY);
                }
                libc::dlclose(handle);
            }
        }
    })
}

const LIBRARIES: [&str; 2] = ["first", "other"];

#[test]
fn a_library_that_takes_anothers_place_gets_its_own_names() {
    let _turn = turn();
    let profile = profile_of_libraries_in_turn(2, 150);
    for name in LIBRARIES {
        let (inside, functions) = inside(profile.space(), name);
        assert!(functions[0].name == name && functions[0].self_share > 0.8 && inside.cut_share < 0.2, "{functions:?}");
    }
}

#[test]
fn libraries_that_change_places_between_two_rounds_never_get_each_others_names() {
    let _turn = turn();
    let profile = profile_of_libraries_in_turn(300, 3);
    for (name, other) in LIBRARIES.into_iter().zip(LIBRARIES.into_iter().rev()) {
        let (inside, functions) = inside(profile.space(), name);
        assert!(inside.samples >= 10 && total_share(&functions, other) == 0.0, "{functions:?}");
    }
}

#[test]
fn a_deep_stack_and_one_that_is_not_the_threads_are_cut_and_say_so() {
    #[inline(never)]
    fn descend(depth: u32) {
        let frame = black_box([0_u8; 4096]);
        if depth == 0 {
            known_work()
        } else {
            descend(depth - 1)
        }
        black_box(&frame);
    }
    extern "C" fn on_other_stack() {
        let _span = trace_me!("coroutine");
        compute(BRIEFLY);
    }
    let _turn = turn();
    let profile = sampled(|| {
        descend(100);
        let mut stack = vec![0_u8; 1 << 20];
        // SAFETY: the contexts are plain data, and the stack outlives the function, which returns to `back`.
        unsafe {
            let [mut back, mut other]: [libc::ucontext_t; 2] = mem::zeroed();
            libc::getcontext(&mut other);
            (other.uc_stack.ss_sp, other.uc_stack.ss_size, other.uc_link) =
                (stack.as_mut_ptr().cast(), stack.len(), &raw mut back);
            libc::makecontext(&mut other, on_other_stack, 0);
            libc::swapcontext(&raw mut back, &other);
        }
    });
    assert_has_known_work(profile.space());
    assert!(inside(profile.space(), "work").0.cut_share > 0.5 && inside(profile.space(), "coroutine").0.samples >= 3);
}

/// `cargo xtask release-check` sets `STORM_TEST_SAMPLES` to a million.
#[test]
fn samples_amid_allocation_panics_new_threads_forks_and_dlopen_hurt_nothing() {
    let _turn = turn();
    let wanted = std::env::var("STORM_TEST_SAMPLES").unwrap_or("3000".into());
    let output = run(env!("CARGO_BIN_EXE_storm-program"), &wanted, &[]);
    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8(output.stdout).unwrap().trim().parse::<u64>().unwrap() >= wanted.parse().unwrap());
}
