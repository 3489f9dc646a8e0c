//! The service, with our client and with bare requests. `cargo xtask interop` does the same with XProf's and JAX's.

#[allow(clippy::all, dead_code)]
#[path = "../src/proto.rs"]
#[rustfmt::skip]
mod proto;

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, SystemTime};

use proto::profiler_service_client::ProfilerServiceClient;
use proto::{ProfileOptions, ProfileRequest, TerminateRequest};
use tonic::Code;
use tonic::transport::{Channel, Endpoint};
use tracewright_controller::{Profiler, ProfilerError, SpaceBuilder};
use tracewright_remote::{Capture, CaptureError, CaptureService, Listener};
use tracewright_session::{FlightRecorder, Session};
use tracewright_traceme::instant;
use tracewright_xplane::Space;

const SHORT: Duration = Duration::from_millis(1);
const LONGEST: Duration = Duration::from_secs(600);

/// Records one event of each kind as a capture starts, and says when that is and when it is over.
struct Witness(Sender<&'static str>);

impl Profiler for Witness {
    fn start(&mut self) -> Result<(), ProfilerError> {
        instant!("critical");
        instant!(level: 2, mask: 1, "memory");
        instant!(level: 2, mask: 2, "network");
        instant!(level: 3, "verbose");
        self.0.send("started").map_err(ProfilerError::failed)
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        Ok(())
    }

    fn collect_data(&mut self, _: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        Ok(())
    }
}

struct Served {
    listener: Listener,
    address: String,
    news: Receiver<&'static str>,
    _turn: MutexGuard<'static, ()>,
}

fn serve() -> Served {
    static TURN: Mutex<()> = Mutex::new(());
    let (_turn, (tell, news)) = (TURN.lock().unwrap_or_else(PoisonError::into_inner), mpsc::channel());
    let listener =
        CaptureService::new().session(move |session| session.profiler(Witness(tell.clone()))).listen(0).unwrap();
    Served { address: listener.address().to_string(), listener, news, _turn }
}

impl Served {
    fn capture(&self, capture: Capture) -> Result<Space, CaptureError> {
        capture.run(&[&self.address]).remove(0)
    }

    fn in_background(&self, capture: Capture) -> thread::JoinHandle<Result<Space, CaptureError>> {
        let address = self.address.clone();
        let running = thread::spawn(move || capture.run(&[address]).remove(0));
        self.news.recv().unwrap();
        running
    }

    async fn channel(&self) -> Channel {
        Endpoint::from_shared(format!("http://{}", self.address)).unwrap().connect().await.unwrap()
    }

    async fn until_started(&self) {
        while self.news.try_recv().is_err() {
            tokio::time::sleep(SHORT).await;
        }
    }
}

fn names(space: &Space) -> Vec<&str> {
    space.planes()[0].lines().flat_map(|line| line.events()).map(|event| event.name()).collect()
}

fn request(duration: Duration) -> ProfileRequest {
    ProfileRequest { duration_ms: duration.as_millis() as u64, session_id: "ours".into(), ..Default::default() }
}

#[test]
fn level_mask_start_and_duration_are_honoured_beside_a_flight_recorder() {
    let served = serve();
    let recorder = FlightRecorder::builder().level(1).start().unwrap();
    let capture = || Capture::lasting(SHORT);
    for (capture, expected) in [
        (capture(), &["critical", "memory", "network"][..]),
        (capture().level(3).mask(2), &["critical", "network", "verbose"]),
        (capture().level(0), &[]),
    ] {
        assert_eq!(names(&served.capture(capture).unwrap()), expected);
    }
    assert_eq!(names(recorder.snapshot().unwrap().space()), ["critical"; 3]);

    let (asked, pause) = (SystemTime::now(), Duration::from_millis(200));
    let space = served.capture(Capture::lasting(pause).delay(pause)).unwrap();
    assert!(space.started().unwrap() >= asked + pause && space.started().unwrap().elapsed().unwrap() >= pause);
    assert!(served.listener.address().ip().is_loopback() && space.host_name() == Some(&served.address));
}

#[tokio::test]
async fn xprof_gets_the_entry_that_it_saves_and_other_methods_are_unimplemented() {
    let served = serve();
    let reply = ProfilerServiceClient::new(served.channel().await).profile(request(SHORT)).await.unwrap().into_inner();
    assert_eq!((&*reply.tool_data[0].name, reply.xspace.len()), ("xplane.pb", 0));
    assert_eq!(names(&Space::decode(reply.tool_data[0].data.clone()).unwrap()).len(), 3);

    let mut client = tonic::client::Grpc::new(served.channel().await);
    client.ready().await.unwrap();
    let path = "/tensorflow.ProfilerService/Monitor".parse().unwrap();
    let reply = client.unary::<(), (), _>(tonic::Request::new(()), path, tonic_prost::ProstCodec::default()).await;
    assert_eq!(reply.unwrap_err().code(), Code::Unimplemented);
    // The blocking client works inside a runtime too.
    assert!(served.capture(Capture::lasting(SHORT)).is_ok());
}

#[tokio::test]
async fn requests_beyond_the_limits_are_refused() {
    let served = serve();
    let late = ProfileOptions { start_timestamp_ns: u64::MAX, ..Default::default() };
    for (request, code, cause) in [
        (request(Duration::ZERO), Code::InvalidArgument, "from 1ms to 600s"),
        (request(LONGEST + SHORT), Code::InvalidArgument, "from 1ms to 600s"),
        (ProfileRequest { opts: Some(late), ..request(SHORT) }, Code::InvalidArgument, "set the two clocks alike"),
        (ProfileRequest { session_id: "x".repeat(65 << 10), ..request(SHORT) }, Code::OutOfRange, "65536"),
    ] {
        let status = ProfilerServiceClient::new(served.channel().await).profile(request).await.unwrap_err();
        assert!(status.code() == code && status.message().contains(cause), "{status}");
    }
    assert!(served.news.try_recv().is_err());
}

#[tokio::test]
async fn terminate_ends_only_the_capture_that_it_names() {
    let served = serve();
    let mut client = ProfilerServiceClient::new(served.channel().await);
    let mut first = client.clone();
    let running = tokio::spawn(async move { first.profile(request(LONGEST)).await });
    served.until_started().await;
    client.terminate(TerminateRequest { session_id: "another".into() }).await.unwrap();
    let second = client.profile(request(SHORT)).await.unwrap_err();
    assert!(second.code() == Code::Internal && second.message().contains("another capture is running"));

    client.terminate(TerminateRequest { session_id: "ours".into() }).await.unwrap();
    assert_eq!(running.await.unwrap().unwrap().into_inner().tool_data.len(), 1);
}

#[test]
fn a_client_that_cancels_or_hangs_up_frees_the_profiler() {
    let served = serve();
    for keeps_connection in [true, false] {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let client = runtime.block_on(async {
            let client = ProfilerServiceClient::new(served.channel().await);
            let mut caller = client.clone();
            let call = tokio::spawn(async move { caller.profile(request(LONGEST)).await });
            served.until_started().await;
            assert!(Session::start().is_err());
            if keeps_connection {
                call.abort();
                while Session::start().is_err() {
                    tokio::time::sleep(SHORT).await;
                }
            }
            client
        });
        drop((runtime, client));
        while served.capture(Capture::lasting(SHORT)).is_err() {}
        served.news.recv().unwrap();
    }
}

#[test]
fn a_local_session_is_not_disturbed() {
    let (served, session) = (serve(), Session::start().unwrap());
    let refusal = served.capture(Capture::lasting(SHORT)).unwrap_err();
    assert!(matches!(&refusal, CaptureError::Refused(why) if why.contains("a session of its own")), "{refusal}");
    instant!("local");
    assert_eq!(names(session.stop().unwrap().space()), ["local"]);
}

#[test]
fn idle_and_garbled_connections_neither_end_a_capture_nor_keep_one_out() {
    let (served, end) = (serve(), Arc::new(AtomicBool::new(false)));
    let running = served.in_background(Capture::lasting(LONGEST).end_when(end.clone()));
    let mut crowd: Vec<_> = (0..100).map(|_| TcpStream::connect(&served.address).unwrap()).collect();
    crowd[99].write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    // Connections are taken in order, so by its answer all the others have been.
    assert!(matches!(served.capture(Capture::lasting(SHORT)), Err(CaptureError::Refused(_))));
    end.store(true, Relaxed);
    assert_eq!(names(&running.join().unwrap().unwrap()).len(), 3);
    assert!(served.capture(Capture::lasting(SHORT)).is_ok());
}

#[test]
fn a_program_that_ends_sends_what_it_has() {
    let served = serve();
    let running = served.in_background(Capture::lasting(LONGEST));
    drop(served.listener);
    assert_eq!(names(&running.join().unwrap().unwrap()).len(), 3);
    assert!(Session::start().is_ok());
}

#[test]
fn each_bad_host_has_its_own_error_and_costs_the_good_one_nothing() {
    let served = serve();
    let [frozen, rude] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [frozen_address, rude_address] = [&frozen, &rude].map(|socket| socket.local_addr().unwrap().to_string());
    thread::spawn(move || rude.accept().unwrap().0.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n"));
    let port = served.listener.address().port().to_string();
    let outcomes = Capture::lasting(SHORT).run(&[&*frozen_address, &rude_address, "localhost", "a/b:1", "::1", &port]);
    let [Err(frozen), Err(CaptureError::Unreachable(_)), bad @ .., Ok(good)] = &*outcomes else {
        panic!("{outcomes:?}")
    };
    assert!(frozen.to_string().contains("silent for 3s") && good.host_name() == Some(&served.address));
    assert!(bad.iter().all(|outcome| matches!(outcome, Err(CaptureError::BadAddress))), "{bad:?}");
}

#[test]
fn a_host_that_freezes_during_its_capture_is_given_up() {
    let (served, relay) = (serve(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (address, end) = (relay.local_addr().unwrap().to_string(), Arc::new(AtomicBool::new(false)));
    let capture = Capture::lasting(LONGEST).end_when(end.clone());
    let running = thread::spawn(move || capture.run(&[address]).remove(0));

    let (client, server) = (relay.accept().unwrap().0, TcpStream::connect(&served.address).unwrap());
    for (mut from, mut to) in
        [(&client, &server), (&server, &client)].map(|(from, to)| (from.try_clone().unwrap(), to.try_clone().unwrap()))
    {
        let (is_frozen, mut buffer) = (end.clone(), [0; 4096]);
        thread::spawn(move || -> io::Result<()> {
            while let (bytes @ 1.., false) = (from.read(&mut buffer)?, is_frozen.load(Relaxed)) {
                to.write_all(&buffer[..bytes])?;
            }
            Ok(())
        });
    }
    served.news.recv().unwrap();
    end.store(true, Relaxed);
    assert_eq!(running.join().unwrap().unwrap_err(), CaptureError::Lost("the host was silent for 10s".into()));
    server.shutdown(std::net::Shutdown::Both).unwrap();
}

/// Makes a profile of 48 MiB.
struct Bulky;

impl Profiler for Bulky {
    fn start(&mut self) -> Result<(), ProfilerError> {
        Ok(())
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        Ok(())
    }

    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        data.add_warning("x".repeat(48 << 20));
        Ok(())
    }
}

#[tokio::test]
async fn replies_that_are_not_read_make_way_for_newer_ones() {
    let _turn = serve();
    let listener = CaptureService::new().session(|session| session.profiler(Bulky)).listen(0).unwrap();
    let mut unread = Vec::new();
    for _ in 0..5 {
        let channel = Endpoint::new(format!("http://{}", listener.address())).unwrap().connect().await.unwrap();
        let mut client = tonic::client::Grpc::new(channel).max_decoding_message_size(usize::MAX);
        client.ready().await.unwrap();
        let codec = tonic_prost::ProstCodec::<_, proto::ProfileResponse>::default();
        let path = "/tensorflow.ProfilerService/Profile".try_into().unwrap();
        // As a stream, the reply is not read until it is asked for.
        unread.push(
            client.server_streaming(tonic::Request::new(request(SHORT)), path, codec).await.unwrap().into_inner(),
        );
    }
    // The server counts a reply as it sends its first byte, so the last is read first.
    let mut is_whole = Vec::new();
    for reply in unread.iter_mut().rev() {
        is_whole.push(matches!(reply.message().await, Ok(Some(_))));
    }
    assert_eq!(is_whole, [true, true, false, false, false]);
}

#[tokio::test]
async fn the_client_may_name_the_host() {
    let served = serve();
    let mut client = ProfilerServiceClient::new(served.channel().await);
    let opts = Some(ProfileOptions { override_hostname: "../worker-3".into(), ..Default::default() });
    let reply = client.profile(ProfileRequest { opts, ..request(SHORT) }).await.unwrap().into_inner();
    assert_eq!(Space::decode(reply.tool_data[0].data.clone()).unwrap().host_name(), Some("../worker-3"));
}
