use std::fs;
use std::io::Write;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tracewright_arm_pipe::PacketKind::*;
use tracewright_arm_pipe::well_known::NETWORK;
use tracewright_arm_pipe::{ClientPacket, ServerPacket};
use tracewright_counters::{CounterRegistry, CounterSpec};
use tracewright_service::{ProfilingOptions, ProfilingService, ServiceError, State};

use crate::tool::*;

#[test]
fn it_goes_through_the_four_states() {
    let service = builder().info("Runtime").software_version("1.0").hardware_version("é").build();
    assert_eq!(service.configure(ProfilingOptions::default()).unwrap(), State::Uninitialised);

    let options = options(false);
    let _unpadded = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&options.socket_name).unwrap()).unwrap();
    assert_eq!(service.configure(options.clone()).unwrap(), State::NotConnected);
    assert!(service.is_profiling_enabled() && !service.wait_until_active(PATIENCE));
    assert!(service.last_problem().unwrap().contains(&options.socket_name));

    let listener = listen(&options);
    assert_eq!(service.configure(options.clone()).unwrap(), State::WaitingForAck);
    let mut tool = Tool::accept(&listener);
    tool.send(ServerPacket::RequestCounterDirectory);
    service.disconnect();
    for _ in 0..2 {
        let Some(ClientPacket::Metadata(hello)) = tool.next() else { panic!("no metadata") };
        assert_eq!([hello.info, hello.software, hello.hardware], ["Runtime", "1.0", r"\u{e9}"]);
    }
    assert_eq!(service.state(), State::WaitingForAck);
    assert!(service.last_problem().unwrap().ends_with("came before the ack"));

    tool.send(ServerPacket::ConnectionAck);
    tool.send(ServerPacket::ConnectionAck);
    tool.socket.write_all(&[0, 0, 0xad, 0x0b, 1, 0, 0, 0, 9]).unwrap();
    tool.send(ServerPacket::PerJobSelection(None));
    tool.send(ServerPacket::RequestCounterDirectory);
    assert_eq!(kinds(&tool.drain()), [CounterDirectory, CounterDirectory, TimelineDirectory]);
    assert!(service.last_problem().unwrap().contains("0x0bad0000"));
    assert_eq!(service.configure(options).unwrap(), State::Active);

    service.disconnect();
    assert_eq!((service.state(), tool.next()), (State::NotConnected, None));
    service.reset();
    assert_eq!((service.state(), service.dropped_packets()), (State::Uninitialised, 0));
}

#[test]
fn turning_profiling_off_or_dropping_the_service_closes_the_connection() {
    let service = builder().build();
    let mut first = Tool::activate(&service, options(false));
    assert_eq!(service.configure(ProfilingOptions::default()).unwrap(), State::NotConnected);
    let mut second = Tool::activate(&service, options(false));
    drop(service);
    for tool in [&mut first, &mut second] {
        assert_eq!(std::iter::from_fn(|| tool.next()).last().unwrap().kind(), CounterDirectory);
    }
}

#[test]
fn a_tool_that_has_gone_is_noticed_and_the_next_gets_everything() {
    let (service, folder, mut options) = (builder().build(), tempfile::tempdir().unwrap(), options(true));
    let [sent, received] = ["sent", "received"].map(|name| folder.path().join(name));
    fs::write(&sent, [7; 100_000]).unwrap();
    (options.outgoing_capture_file, options.incoming_capture_file) = (Some(sent.clone()), Some(received.clone()));
    let _network = service.network("").load();

    let mut all = Vec::new();
    for _ in 0..2 {
        let mut tool = Tool::activate(&service, options.clone());
        assert_eq!(count_of(NETWORK, &tool.drain()), 1);
        all.append(&mut tool.received);
        drop(tool);
        eventually(|| service.state() == State::NotConnected);
    }
    drop(service);
    assert_eq!((fs::read(sent).unwrap(), fs::read(received).unwrap().len()), (all, 2 * (8 + 12)));
}

#[test]
fn with_a_reconnect_period_it_finds_each_tool_by_itself() {
    let (service, mut options) = (builder().build(), options(false));
    options.reconnect_period = Some(Duration::ZERO);
    assert_eq!(service.configure(options.clone()).unwrap(), State::NotConnected);
    let listener = listen(&options);
    for _ in 0..3 {
        let mut tool = Tool::accept(&listener);
        tool.send(ServerPacket::ConnectionAck);
        assert!(service.wait_until_active(PATIENCE));
        assert_eq!(kinds(&tool.drain()), [CounterDirectory]);
        // A length past the limit, after which no packet can be found.
        tool.socket.write_all(&[0, 0, 4, 0, 255, 255, 255, 255]).unwrap();
        assert_eq!(tool.next(), None);
    }
}

#[test]
fn a_reset_removes_only_what_the_service_registered_and_runs_the_initialiser_again() {
    let (registry, runs) = (CounterRegistry::new(), Arc::new(AtomicU32::new(0)));
    registry.register_category("Library").unwrap();
    let kept = registry.register_counter(CounterSpec::delta("Library", "kept", "d")).unwrap();
    let counted = runs.clone();
    let initialiser = move |registry: &CounterRegistry| {
        counted.fetch_add(1, Ordering::Relaxed);
        registry.register_category("Host")?;
        registry.register_counter(CounterSpec::delta("Host", "own", "d").uid(0))?.add(5);
        Ok(())
    };
    let service = ProfilingService::builder().counters(&registry).initialiser(0, initialiser).build();
    for round in 1..=2 {
        service.initialise().unwrap();
        service.register_counter_mapping(0, "npu", 3);
        let _tool = Tool::activate(&service, options(false));
        assert_eq!((registry.value(0), runs.load(Ordering::Relaxed)), (Ok(5), round));
        assert_eq!(service.counter_mappings().global_uid("npu", 3), Ok(0));
        service.reset();
        assert_eq!(
            (registry.directory().categories, registry.counter(kept.uid())),
            (vec!["Library".into()], Ok(kept.clone()))
        );
        assert!(service.counter_mappings().backend_id(0).is_err());
    }
}

#[test]
fn what_comes_with_the_ack_is_done_before_it_is_active() {
    for _ in 0..50 {
        let (service, options) = (builder().build(), options(false));
        let listener = listen(&options);
        service.configure(options).unwrap();
        let mut tool = Tool::accept(&listener);
        tool.socket.write_all(&[0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 6, 0, 0, 0, 0, 0]).unwrap();
        assert!(service.wait_until_active(PATIENCE) && service.network("").load().inference().guid().is_some());
    }
}

#[test]
fn attempts_to_reconnect_end_with_disconnect_or_with_the_option() {
    let ends: [fn(&ProfilingService); 2] =
        [ProfilingService::disconnect, |service| service.set_options(ProfilingOptions::default()).unwrap()];
    for end in ends {
        let (service, mut options) = (builder().build(), options(false));
        options.reconnect_period = Some(Duration::from_secs(3600));
        service.configure(options.clone()).unwrap();
        let _listener = listen(&options);
        end(&service);
        assert!(!service.wait_until_active(PATIENCE));
        service.register_counter_mapping(0, "anything that wakes it", 0);
        assert_eq!(service.state(), State::NotConnected);
    }
}

#[test]
fn two_services_share_the_runtime_counters_until_both_have_gone() {
    let registry = CounterRegistry::new();
    let [first, second] = [(); 2].map(|()| ProfilingService::builder().counters(&registry).build());
    [&first, &second].into_iter().for_each(|service| service.initialise().unwrap());
    drop(first);
    drop(second.network("").load().inference());
    assert_eq!(registry.value(4), Ok(1));
    drop(second);
    assert_eq!(registry.uid_count(), 0);
}

#[test]
fn what_cannot_be_honoured_is_an_error() {
    let configure = |change: fn(&mut ProfilingOptions)| {
        let mut options = options(true);
        change(&mut options);
        builder().build().configure(options).unwrap_err()
    };
    assert!(matches!(configure(|options| options.enable_profiling = false), ServiceError::TimelineWithoutProfiling));
    assert!(matches!(configure(|options| options.socket_name = "x".repeat(108)), ServiceError::SocketName(_)));
    let unwritable = configure(|options| options.outgoing_capture_file = Some("/dev/null/file".into()));
    assert!(unwritable.to_string().starts_with("cannot write the capture file /dev/null/file: "));

    let service = builder().initialiser(0, |_| Err("no room".into())).build();
    assert!(service.configure(options(false)).unwrap_err().to_string().ends_with(": no room"));
    assert_eq!(service.state(), State::Uninitialised);
}
