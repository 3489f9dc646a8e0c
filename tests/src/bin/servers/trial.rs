//! Runs one server under load, plants its faults, and saves its profile with the truth.

use std::path::Path;
use std::process::{self, Command};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};
use fastrand::Rng;
use serde_json::json;
use tracewright::{FlightRecorder, Session, TracingBridge, trace_me};

use crate::cgroup::Cgroup;
use crate::faults::spin;
use crate::plan::{Bystander, Fault, Plan};
use crate::server::{Served, Server};

const CALM_BEFORE: Duration = Duration::from_millis(500);
const CALM_AFTER: Duration = Duration::from_millis(100);
const LEAST_EXCESS: Duration = Duration::from_millis(40);

pub fn run(plan: &Plan, folder: &Path) -> Result<()> {
    TracingBridge::new().install()?;
    let cgroup =
        (plan.faults[0].0 == Fault::Quota).then(Cgroup::create).transpose().context("a quota needs a cgroup")?;
    cgroup.iter().try_for_each(|cgroup| cgroup.take_in(process::id()))?;
    let recorder = plan.is_flight_recorder.then(|| FlightRecorder::builder().start()).transpose()?;
    let session = (!plan.is_flight_recorder).then(Session::start).transpose()?;
    let (server, is_over) = (Server::start(plan)?, AtomicBool::new(false));
    start_bystander(plan.bystander);
    let (profile, began, faulty) = thread::scope(|scope| {
        for client in 1..plan.clients as u64 {
            let (server, is_over) = (&server, &is_over);
            scope.spawn(move || load(server, plan, client, || is_over.load(Relaxed)));
        }
        let load_for = |time: Duration| {
            let until = Instant::now() + time;
            load(&server, plan, 0, || Instant::now() > until);
        };
        load_for(CALM_BEFORE);
        let (began, faulty) = (Instant::now(), plant(&server, plan, cgroup.as_ref(), load_for));
        // A snapshot is taken as the slow request ends, and a session goes on.
        let profile = match (&recorder, session) {
            (Some(recorder), _) => recorder.snapshot(),
            (_, session) => {
                load_for(CALM_AFTER);
                session.expect("it has one or the other").stop()
            }
        };
        is_over.store(true, Relaxed);
        (profile, began..Instant::now(), faulty)
    });
    profile?.save(folder)?;

    let served = server.served.lock().expect("no holder panics");
    let mut calm: Vec<_> = served.iter().filter(|one| one.began + one.took < began.start).map(|one| one.took).collect();
    calm.sort_unstable();
    let (usual, faulty) = (*calm.get(calm.len() / 2).context("no request was served")?, faulty?);
    let is_victim = |one: &&Served| began.contains(&(one.began + one.took)) && faulty.is_none_or(|id| id == one.id);
    let victim = served.iter().filter(is_victim).max_by_key(|one| one.took).context("no request met the fault")?;
    // Of two faults the longer is the cause, and either is if they are nearly equal.
    let longest = plan.faults.iter().map(|&(_, time)| time).max().unwrap_or_default();
    let causes = plan.faults.iter().filter(|(_, time)| time.mul_f64(1.5) >= longest).map(|(fault, _)| fault.truth());
    let truth = json!({
        "id": victim.id.to_string(),
        "has_taken_effect": victim.took >= usual + usual.max(LEAST_EXCESS),
        "causes": causes.collect::<Vec<_>>(),
    });
    Ok(fs::write(folder.join("truth.json"), truth.to_string())?)
}

fn load(server: &Arc<Server>, plan: &Plan, client: u64, is_over: impl Fn() -> bool) {
    let mut rng = Rng::with_seed(plan.seed + client);
    while !is_over() {
        for _ in 0..if plan.has_health_checks { 3 } else { 0 } {
            server.ask(true, &[]);
        }
        server.ask(false, &[]);
        thread::sleep(plan.longest_pause.mul_f64(rng.f64()));
    }
}

/// Returns the id of the request that the faults are for. Without one, they are for whichever they delay most.
fn plant(
    server: &Arc<Server>,
    plan: &Plan,
    cgroup: Option<&Cgroup>,
    load_for: impl Fn(Duration),
) -> Result<Option<u64>> {
    let (fault, time) = plan.faults[0];
    match fault {
        Fault::LongJobAhead => Ok(Some(thread::scope(|scope| {
            for _ in 0..plan.pool_threads {
                scope.spawn(|| server.ask(false, &[(Fault::Compute, time)]));
            }
            thread::sleep(Duration::from_millis(5));
            server.ask(false, &[])
        }))),
        Fault::Burst => {
            let count = (plan.pool_threads.min(2) as f64 * time.div_duration_f64(plan.service)).clamp(8.0, 100.0);
            thread::scope(|scope| (0..count as usize).for_each(|_| drop(scope.spawn(|| server.ask(false, &[])))));
            Ok(None)
        }
        Fault::Neighbours => {
            let count = 12 * thread::available_parallelism()?.get();
            let spin = |_| Command::new("sh").args(["-c", "while :; do :; done"]).spawn();
            let neighbours: Vec<_> = (0..count).map(spin).collect();
            load_for(time);
            for mut neighbour in neighbours.into_iter().flatten() {
                neighbour.kill()?;
                neighbour.wait()?;
            }
            Ok(None)
        }
        Fault::Quota => {
            let cgroup = cgroup.context("no cgroup")?;
            cgroup.limit(Some(0.1))?;
            load_for(time.max(Duration::from_millis(250)));
            cgroup.limit(None).map(|()| None)
        }
        _ => Ok(Some(server.ask(false, &plan.faults))),
    }
}

fn start_bystander(bystander: Bystander) {
    const WORK: Duration = Duration::from_millis(6);
    const REST: Duration = Duration::from_millis(4);
    let (tick, ticks) = mpsc::channel();
    if bystander == Bystander::WokenInSpan {
        thread::spawn(move || {
            while tick.send(()).is_ok() {
                thread::sleep(WORK + REST);
            }
        });
    }
    thread::spawn(move || {
        let _span = (bystander == Bystander::SpinningInSpan).then(|| trace_me!("compact"));
        loop {
            match bystander {
                Bystander::None => return,
                Bystander::Spinning | Bystander::SpinningInSpan => spin(WORK),
                Bystander::Periodic => {
                    spin(WORK);
                    thread::sleep(REST);
                }
                Bystander::WokenInSpan => {
                    let _span = ticks.recv().map(|()| trace_me!("flush"));
                    spin(WORK);
                }
            }
        }
    });
}
