//! The calls that reach a flight recorder. `cargo xtask interop` does the same with XProf's client.

#[allow(clippy::all, dead_code)]
#[path = "../src/proto.rs"]
#[rustfmt::skip]
mod proto;

use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use proto::profiler_service_client::ProfilerServiceClient;
use proto::{ProfileOptions, ProfileRequest, StopContinuousProfilingRequest};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};
use tracewright_controller::{Profiler, ProfilerError, SpaceBuilder};
use tracewright_remote::internal::snapshots;
use tracewright_remote::{Capture, CaptureError, CaptureService, Listener};
use tracewright_session::{FlightRecorder, Session};
use tracewright_traceme::{activity, instant, is_active, trace_me};
use tracewright_xplane::{Space, Value};

/// Every service finds the flight recorders of the whole process.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn call<T>(
    listener: &Listener,
    method: impl AsyncFnOnce(ProfilerServiceClient<Channel>) -> Result<T, Status>,
) -> Result<(), Code> {
    let endpoint = Endpoint::from_shared(format!("http://{}", listener.address())).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let reply = runtime.block_on(async { method(ProfilerServiceClient::new(endpoint.connect().await.unwrap())).await });
    reply.map(drop).map_err(|status| status.code())
}

/// As XProf's client calls, with a host level of 0.
fn start(listener: &Listener) -> Result<(), Code> {
    let opts = Some(ProfileOptions { version: 1, ..ProfileOptions::default() });
    let request = ProfileRequest { opts, ..ProfileRequest::default() };
    call(listener, async |mut client| client.start_continuous_profiling(request).await)
}

fn stop(listener: &Listener) -> Result<(), Code> {
    call(listener, async |mut client| client.stop_continuous_profiling(StopContinuousProfilingRequest {}).await)
}

fn snapshot(listener: &Listener) -> Result<Vec<String>, CaptureError> {
    snapshots(&[&listener.address().to_string()]).remove(0).map(|space| outline(&space))
}

/// Each event's name and the keys of its arguments.
fn outline(space: &Space) -> Vec<String> {
    let events = space.planes()[0].lines().flat_map(|line| line.events());
    events.map(|event| event.arguments().fold(event.name().to_owned(), |text, (key, _)| text + " " + key)).collect()
}

#[test]
fn no_call_stops_the_programs_ring() {
    let (_turn, listener) = (turn(), CaptureService::new().listen(0).unwrap());
    let _recorder = FlightRecorder::start().unwrap();
    instant!("before");
    assert_eq!([start(&listener), start(&listener), stop(&listener), stop(&listener)], [Ok(()); 4]);
    instant!("after");
    assert_eq!(snapshot(&listener).unwrap(), ["before", "after"]);
}

#[test]
fn a_client_starts_and_stops_a_ring_of_its_own_within_the_programs_options() {
    let _turn = turn();
    let listener = CaptureService::new().session(|session| session.level(1)).listen(0).unwrap();
    assert!(snapshot(&listener).unwrap_err().to_string().contains("start the program with TRACEWRIGHT_RING"));
    assert_eq!(
        [stop(&listener), start(&listener), start(&listener)],
        [Err(Code::NotFound), Ok(()), Err(Code::AlreadyExists)]
    );
    instant!("critical");
    instant!(level: 2, "detail");
    assert_eq!([snapshot(&listener).unwrap(), snapshot(&listener).unwrap()], [["critical"]; 2]);
    assert_eq!((stop(&listener), is_active(1)), (Ok(()), false));

    assert_eq!((start(&listener), is_active(1)), (Ok(()), true));
    drop(listener);
    assert!(!is_active(1), "the ring goes with the service");
}

/// Has the test's thread act while a capture runs, and waits for it.
struct Meanwhile(mpsc::Sender<mpsc::Sender<()>>);

impl Profiler for Meanwhile {
    fn start(&mut self) -> Result<(), ProfilerError> {
        let (done, is_done) = mpsc::channel();
        self.0.send(done).map_err(ProfilerError::failed)?;
        is_done.recv().map_err(ProfilerError::failed)
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        Ok(())
    }

    fn collect_data(&mut self, _: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        Ok(())
    }
}

#[test]
fn a_capture_has_the_spans_that_were_open_before_it_and_no_others_from_then() {
    let (_turn, (tell, has_started)) = (turn(), mpsc::channel());
    let listener =
        CaptureService::new().session(move |session| session.profiler(Meanwhile(tell.clone()))).listen(0).unwrap();
    let rings = tempfile::tempdir().unwrap();
    for has_file in [false, true] {
        let recorder = FlightRecorder::builder().memory_budget(256 << 10);
        let _recorder = if has_file { recorder.ring_file_in(&rings) } else { recorder }.start().unwrap();
        let churn = |spans| (0..spans).for_each(|_| drop(trace_me!("churn")));
        let overwritten = trace_me!("overwritten", id = 1);
        churn(2000);
        overwritten.append("moved", || 1);
        churn(100_000);
        let _queued = activity!("queued");
        churn(2000);
        overwritten.append("late", || 2);
        churn(2000);
        let ending = trace_me!("ending");
        thread::sleep(Duration::from_millis(20));

        let address = listener.address().to_string();
        let capture = thread::spawn(move || Capture::lasting(Duration::from_millis(1)).run(&[address]).remove(0));
        let done = has_started.recv().unwrap();
        drop(ending);
        churn(50_000);
        done.send(()).unwrap();
        let space = capture.join().unwrap().unwrap();

        let (churned, others): (Vec<_>, Vec<_>) = outline(&space).into_iter().partition(|event| event == "churn");
        let expected = [
            "overwritten id moved late open_before_start_ns open_at_stop",
            "ending open_before_start_ns",
            "queued open_before_start_ns open_at_stop",
        ];
        assert_eq!((others, churned.len()), (expected.map(String::from).into(), 50_000));
        let ending = space.planes()[0].lines().next().unwrap().events().nth(1).unwrap();
        assert!(matches!(ending.arguments().next(), Some((_, Value::Uint(19_000_000..)))), "{ending:?}");
        assert_eq!((space.overwritten_events(), space.warnings().len()), (0, 2), "{:?}", space.warnings());

        let local = Session::start().unwrap().stop().unwrap();
        assert!(outline(local.space()).is_empty(), "a span belongs to the session in which it began");
    }
}
