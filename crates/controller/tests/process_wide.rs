//! The lock and the list of factories. One test each, since both are process-wide.

use tracewright_controller::{
    LockError, ProfileOptions, Profiler, ProfilerError, ProfilerLock, SpaceBuilder, create_profilers, register_factory,
};

#[test]
fn the_lock_has_one_holder_and_a_second_release_frees_nobody_elses() {
    let mut first = ProfilerLock::acquire().unwrap();
    assert_eq!(std::thread::spawn(ProfilerLock::acquire).join().unwrap().unwrap_err(), LockError::AlreadyHeld);
    first.release();
    let second = ProfilerLock::acquire().unwrap();
    first.release();
    drop(first);
    assert_eq!(ProfilerLock::acquire().unwrap_err(), LockError::AlreadyHeld);
    drop(second);
    assert!(ProfilerLock::acquire().is_ok());
}

struct Named(&'static str);

impl Profiler for Named {
    fn name(&self) -> &str {
        self.0
    }

    fn start(&mut self) -> Result<(), ProfilerError> {
        Ok(())
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        Ok(())
    }

    fn collect_data(&mut self, _: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        Ok(())
    }
}

#[test]
fn factories_run_in_order_and_may_decline_or_panic() {
    register_factory(|options| (options.device_level > 0).then(|| Box::new(Named("device")) as _));
    register_factory(|options| (options.level == 9).then(|| panic!("no driver")));
    register_factory(|_| Some(Box::new(Named("always"))));
    let started = |options: &ProfileOptions| -> Vec<String> {
        let start = |mut profiler: tracewright_controller::ProfilerController| match profiler.start() {
            Ok(()) => profiler.name().to_owned(),
            Err(error) => error.to_string(),
        };
        create_profilers(options).into_iter().map(start).collect()
    };

    let mut options = ProfileOptions::default();
    assert_eq!(started(&options), ["device", "always"]);
    (options.level, options.device_level) = (9, 0);
    assert_eq!(started(&options), ["the profiler panicked: no driver", "always"]);
}
