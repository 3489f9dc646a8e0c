use std::mem;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tracewright_arm_pipe::{ClientPacket, ServerPacket};
use tracewright_counters::{CounterError, CounterSpec};
use tracewright_service::{
    Backend, BackendContext, BackendSample, HostError, ProfilingService, ServiceError, State, now_ns,
};

use crate::tool::*;

/// Has a delta counter with the ids 10 and 11, and a level with the id 0.
#[derive(Default)]
struct Npu {
    calls: Mutex<Vec<String>>,
    is_faulty: bool,
}

impl Npu {
    fn note(&self, call: String) -> Result<(), HostError> {
        self.calls.lock().unwrap().push(call);
        if self.is_faulty { Err("out of order".into()) } else { Ok(()) }
    }

    fn calls(&self) -> Vec<String> {
        mem::take(&mut self.calls.lock().unwrap())
    }
}

impl BackendContext for Npu {
    fn register_counters(&self, backend: &Backend) -> Result<(), HostError> {
        backend.counter_registry().register_category(backend.id())?;
        backend.register_counter(10, CounterSpec::delta(backend.id(), "Busy", "d").cores(2))?;
        backend.register_counter(0, CounterSpec::absolute(backend.id(), "Depth", "d"))?;
        if backend.id() == "Broken" { Err("no device".into()) } else { Ok(()) }
    }

    fn activate_counters(&self, period: Duration, ids: &[u16]) -> Result<(), HostError> {
        self.note(format!("activate {period:?} {ids:?}"))
    }

    fn report_counter_values(&self) -> Vec<BackendSample> {
        assert!(!self.is_faulty, "a faulty backend");
        vec![BackendSample { time_ns: 1, values: vec![(11, 5)] }, BackendSample { time_ns: 2, values: vec![(0, 3)] }]
    }

    fn enable_profiling(&self, is_enabled: bool) -> Result<(), HostError> {
        self.note(format!("profiling {is_enabled}"))
    }

    fn enable_timeline_reporting(&self, is_enabled: bool) -> Result<(), HostError> {
        self.note(format!("timeline {is_enabled}"))
    }
}

#[test]
fn a_backend_gets_each_call_once_and_its_values_reach_the_tool_and_the_registry() {
    let (service, [npu, idle]) = (builder().build(), [(); 2].map(|()| Arc::new(Npu::default())));
    let backend = service.add_backend("Npu", npu.clone()).unwrap();
    service.add_backend("Idle", idle.clone()).unwrap();
    let map = service.counter_mappings();
    assert_eq!(
        [5, 6, 7, 8].map(|uid| map.backend_id(uid).unwrap()),
        [("Npu", 10), ("Npu", 11), ("Npu", 0), ("Idle", 10)]
    );

    let mut tool = Tool::activate(&service, options(false));
    [ServerPacket::ActivateTimeline, ServerPacket::ActivateTimeline].into_iter().for_each(|command| tool.send(command));
    let mut packets = tool.select(20_000, &[2, 6, 7]).0;
    packets.extend(tool.select(20_000, &[6, 7, 2]).0);
    packets.extend(tool.select(30_000, &[2, 6, 7]).0);
    let data = service.capture_data();
    assert_eq!((data.host_uids, Vec::from_iter(data.active_backends)), (vec![2], vec![("Npu".into(), vec![11, 0])]));
    let period = Some(Duration::from_millis(30));
    assert_eq!([10, 11].map(|id| backend.counter_status(id).unwrap().period), [None, period]);
    assert!(backend.active_counters().iter().map(|status| (status.id, status.uid)).eq([(11, 6), (0, 7)]));

    tool.send(ServerPacket::DeactivateTimeline);
    packets.extend(tool.drain());
    let registry = service.counter_registry();
    assert!(sum_of(6, &packets) > 0 && sum_of(6, &packets) * 3 == sum_of(7, &packets) * 5);
    assert_eq!(
        (registry.value(6), registry.value(7), sum_of(2, &packets)),
        (Ok(sum_of(6, &packets).cast_signed()), Ok(3), 2)
    );
    assert_eq!(registry.value(5), Err(CounterError::NoValue(5)));

    service.disconnect();
    let on = ["profiling true", "timeline true"];
    let selections = ["activate 20ms [11, 0]", "activate 30ms [11, 0]", "timeline false", "activate 0ns []"];
    assert_eq!(npu.calls(), [&on[..], &selections, &["profiling false"]].concat());
    assert_eq!(idle.calls(), [on, ["timeline false", "profiling false"]].concat());
}

#[test]
fn a_backend_may_come_and_go_while_connected_and_report_unasked() {
    let (service, npu) = (builder().build(), Arc::new(Npu::default()));
    let mut tool = Tool::activate(&service, options(false));
    assert!(matches!(service.add_backend("Broken", npu.clone()), Err(ServiceError::Backend { .. })));
    let backend = service.add_backend("Npu", npu.clone()).unwrap();
    assert!(matches!(service.add_backend("Npu", npu.clone()), Err(ServiceError::DuplicateBackend(_))));

    let refused = backend.report_counters(&[BackendSample { time_ns: now_ns(), values: vec![(99, 1), (10, 1 << 33)] }]);
    assert!(matches!(refused, Err(CounterError::UnmappedBackendId { id: 99, .. })) && backend.is_profiling_enabled());
    let packets = tool.drain();
    assert_eq!(sum_of(5, &packets), 1 << 33);
    assert!(packets.contains(&ClientPacket::CounterDirectory(service.counter_registry().directory())));

    assert_eq!([service.remove_backend("Npu"), service.remove_backend("Npu")], [true, false]);
    tool.drain();
    assert_eq!(npu.calls(), ["profiling true", "profiling false"]);
    let registry = service.counter_registry();
    assert_eq!((registry.uid_count(), registry.value(2), registry.value(3)), (5, Ok(1), Ok(1)));
}

/// Stays in its first `enable_profiling` until it is let go, and resets the service when it is dropped.
struct Awkward {
    npu: Arc<Npu>,
    gate: Mutex<Receiver<()>>,
    service: Arc<ProfilingService>,
}

impl BackendContext for Awkward {
    fn register_counters(&self, _: &Backend) -> Result<(), HostError> {
        Ok(())
    }

    fn activate_counters(&self, _: Duration, _: &[u16]) -> Result<(), HostError> {
        Ok(())
    }

    fn report_counter_values(&self) -> Vec<BackendSample> {
        Vec::new()
    }

    fn enable_profiling(&self, is_enabled: bool) -> Result<(), HostError> {
        self.npu.enable_profiling(is_enabled)?;
        let _ = self.gate.lock().unwrap().recv();
        Ok(())
    }
}

impl Drop for Awkward {
    fn drop(&mut self) {
        self.service.reset();
    }
}

#[test]
fn a_stuck_backend_holds_up_only_the_next_connection_and_its_destructor_may_use_the_service() {
    let (service, npu, (hold, gate)) = (Arc::new(builder().build()), Arc::new(Npu::default()), mpsc::channel());
    service
        .add_backend("Npu", Arc::new(Awkward { npu: npu.clone(), gate: gate.into(), service: service.clone() }))
        .unwrap();
    let connect = || {
        let options = options(false);
        let listener = listen(&options);
        service.configure(options).unwrap();
        let mut tool = Tool::accept(&listener);
        tool.send(ServerPacket::ConnectionAck);
        tool
    };
    let _first = connect();
    eventually(|| !npu.calls.lock().unwrap().is_empty());
    let _second = connect();
    drop(hold);
    assert!(service.wait_until_active(PATIENCE));
    assert_eq!(npu.calls(), ["profiling true", "profiling false", "profiling true"]);

    service.disconnect();
    assert!(service.remove_backend("Npu"));
    eventually(|| service.state() == State::Uninitialised);
}

#[test]
fn a_faulty_backend_is_reported_and_the_rest_goes_on() {
    let service = builder().build();
    service.add_backend("Faulty", Arc::new(Npu { is_faulty: true, ..Npu::default() })).unwrap();
    service.add_backend("Npu", Arc::new(Npu::default())).unwrap();
    let mut tool = Tool::activate(&service, options(false));
    assert_eq!(service.last_problem().unwrap(), r#"the backend "Faulty" could not enable profiling: out of order"#);
    tool.select(10_000, &[6, 9]);
    while sum_of(9, &[tool.next().unwrap()]) == 0 {}
    assert!(service.last_problem().unwrap().ends_with("report its counters: it panicked"));
    assert_eq!(service.state(), State::Active);
}
