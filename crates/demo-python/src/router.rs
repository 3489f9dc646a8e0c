//! A library that serves requests with a model of Python's, and that starts recording with `init()`.

use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{mem, thread};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use tracewright::{step, trace_me};

fn compute(time: Duration) {
    let began = Instant::now();
    while began.elapsed() < time {
        black_box(());
    }
}

/// Serves one request, by calling `model`.
#[pyfunction]
fn serve<'py>(number: u64, model: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let _request = step!("request", number);
    let prepare = trace_me!("prepare");
    compute(Duration::from_millis(2));
    drop(prepare);
    let _infer = trace_me!("infer");
    model.call0()
}

/// Computes for so long, while Python's other threads run.
#[pyfunction]
fn route(python: Python<'_>, seconds: f64) {
    let _span = trace_me!("route");
    python.detach(|| compute(Duration::from_secs_f64(seconds)));
}

/// Sleeps for so long.
#[pyfunction]
fn back_off(python: Python<'_>, seconds: f64) {
    let _span = trace_me!("back off");
    python.detach(|| thread::sleep(Duration::from_secs_f64(seconds)));
}

#[pymodule]
fn router(module: &Bound<'_, PyModule>) -> PyResult<()> {
    mem::forget(tracewright::init().map_err(|error| PyRuntimeError::new_err(error.to_string()))?);
    module.add_function(wrap_pyfunction!(serve, module)?)?;
    module.add_function(wrap_pyfunction!(route, module)?)?;
    module.add_function(wrap_pyfunction!(back_off, module)?)
}
