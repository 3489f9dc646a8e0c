//! Random calls and injected failures, against a model that shares no logic
//! with the controller: it keeps no state, and judges each call from the history.
//!
//! `cargo xtask proptest --cases N --seed S` runs many more cases.

use std::panic::resume_unwind;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tracewright_controller::{Call, Profiler, ProfilerCollection, ProfilerController, ProfilerError, SpaceBuilder};

const LIFE: [Call; 3] = [Call::Start, Call::Stop, Call::CollectData];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Succeed,
    Fail,
    Panic,
}

/// What a profiler does in each call of `LIFE`.
type Script = [Fate; 3];

/// A member's index, and a call that reached it or `None` for its drop.
type Reached = (usize, Option<Call>);

#[derive(Clone, Debug, PartialEq)]
enum Answer {
    Ok,
    Failed(String),
    Panicked(String),
    WrongOrder(Call),
    EarlierFailure(Call, Call),
}

struct Scripted {
    index: usize,
    script: Script,
    log: Arc<Mutex<Vec<Reached>>>,
}

impl Scripted {
    fn act(&self, stage: usize) -> Result<(), ProfilerError> {
        self.log.lock().unwrap().push((self.index, Some(LIFE[stage])));
        let message = format!("{} {stage}", self.index);
        match self.script[stage] {
            Fate::Succeed => Ok(()),
            Fate::Fail => Err(ProfilerError::failed(message)),
            Fate::Panic => resume_unwind(Box::new(message)),
        }
    }
}

impl Profiler for Scripted {
    fn start(&mut self) -> Result<(), ProfilerError> {
        self.act(0)
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        self.act(1)
    }

    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        data.add_warning(self.index.to_string());
        self.act(2)
    }
}

impl Drop for Scripted {
    fn drop(&mut self) {
        self.log.lock().unwrap().push((self.index, None));
    }
}

/// Everything that can be seen from outside.
#[derive(Debug, Default, PartialEq)]
struct Observed {
    answers: Vec<Answer>,
    reached: Vec<Reached>,
    /// The members whose data is in the profile.
    merged: Vec<String>,
    reported_failures: usize,
}

fn observe<P: Profiler>(
    scripts: &[Script],
    calls: &[Call],
    assemble: impl FnOnce(Vec<ProfilerController>) -> P,
) -> Observed {
    let log = Arc::new(Mutex::new(Vec::new()));
    let members = scripts.iter().enumerate().map(|(index, &script)| Scripted { index, script, log: Arc::clone(&log) });
    let mut subject = assemble(members.map(ProfilerController::new).collect());
    let mut data = SpaceBuilder::new(Instant::now());
    let mut answer = |call: &Call| {
        let result = match call {
            Call::Start => subject.start(),
            Call::Stop => subject.stop(),
            _ => subject.collect_data(&mut data),
        };
        match result {
            Ok(()) => Answer::Ok,
            Err(ProfilerError::Panicked(message)) => Answer::Panicked(message),
            Err(ProfilerError::WrongOrder { call, .. }) => Answer::WrongOrder(call),
            Err(ProfilerError::EarlierFailure { call, failed, .. }) => Answer::EarlierFailure(call, failed),
            Err(other) => Answer::Failed(other.to_string()),
        }
    };
    let answers = calls.iter().map(&mut answer).collect();
    drop(subject);
    let space = data.finish(Instant::now());
    let reached = log.lock().unwrap().clone();
    Observed { answers, reached, merged: space.warnings().to_vec(), reported_failures: space.errors().len() }
}

/// How much of `LIFE` occurs in `history`, in order.
fn progress(history: &[Call]) -> usize {
    let mut rest = history.iter();
    LIFE.iter().take_while(|call| rest.any(|made| made == *call)).count()
}

fn first_failure(script: Script, history: &[Call]) -> Option<usize> {
    script[..progress(history)].iter().position(|&fate| fate != Fate::Succeed)
}

impl Observed {
    fn expect_call(&mut self, index: usize, script: Script, history: &[Call], call: Call) -> Answer {
        let stage = progress(history);
        if LIFE.get(stage) != Some(&call) {
            return Answer::WrongOrder(call);
        }
        if let Some(failed) = first_failure(script, history) {
            return Answer::EarlierFailure(call, LIFE[failed]);
        }
        self.reached.push((index, Some(call)));
        match script[stage] {
            Fate::Fail => Answer::Failed(format!("{index} {stage}")),
            Fate::Panic => Answer::Panicked(format!("{index} {stage}")),
            Fate::Succeed => {
                self.merged.extend((call == Call::CollectData).then(|| index.to_string()));
                Answer::Ok
            }
        }
    }

    fn expect_drop(&mut self, index: usize, script: Script, history: &[Call]) {
        if progress(history) == 1 && script[0] == Fate::Succeed {
            self.reached.push((index, Some(Call::Stop)));
        }
        self.reached.push((index, None));
    }
}

fn scripts() -> impl Strategy<Value = Script> {
    prop::array::uniform3(prop_oneof![3 => Just(Fate::Succeed), 1 => Just(Fate::Fail), 1 => Just(Fate::Panic)])
}

/// Random calls, and whole lives with random calls in between.
fn calls() -> impl Strategy<Value = Vec<Call>> {
    let noise = |most| prop::collection::vec(select(&LIFE[..]), 0..most);
    let life = prop::array::uniform3(noise(2))
        .prop_map(|gaps| LIFE.iter().zip(gaps).flat_map(|(&call, gap)| [vec![call], gap].concat()).collect());
    prop_oneof![noise(12), life]
}

fn seeded() -> ProptestConfig {
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    let rng_seed = if config.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { config.rng_seed };
    ProptestConfig { rng_seed, ..config }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_controller_follows_the_model(script in scripts(), calls in calls(), doubly_wrapped in any::<bool>()) {
        let mut expected = Observed::default();
        for (index, &call) in calls.iter().enumerate() {
            let answer = expected.expect_call(0, script, &calls[..index], call);
            expected.answers.push(answer);
        }
        expected.expect_drop(0, script, &calls);

        let observed = observe(&[script], &calls, |mut members| {
            if doubly_wrapped { ProfilerController::new(members.remove(0)) } else { members.remove(0) }
        });
        prop_assert_eq!(observed, expected);
    }

    #[test]
    fn a_collection_follows_the_model(scripts in prop::collection::vec(scripts(), 0..5), calls in calls()) {
        let mut expected = Observed::default();
        let collected = calls.iter().position(|&call| call == Call::CollectData);
        let life = &calls[..collected.map_or(calls.len(), |index| index + 1)];
        for (made, &call) in life.iter().enumerate() {
            let answers: Vec<_> = scripts.iter().enumerate().map(|(index, &script)| expected.expect_call(index, script, &life[..made], call)).collect();
            expected.answers.push(answers.into_iter().find(|answer| *answer != Answer::Ok).unwrap_or(Answer::Ok));
        }
        expected.answers.resize(calls.len(), Answer::Ok);
        for (index, &script) in scripts.iter().enumerate() {
            expected.expect_drop(index, script, life);
            expected.reported_failures += usize::from(collected.is_some() && first_failure(script, life).is_some());
        }
        prop_assert_eq!(observe(&scripts, &calls, ProfilerCollection::from_iter), expected);
    }
}
