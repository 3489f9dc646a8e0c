//! The manual's example.

use pyo3::prelude::*;
use tracewright::trace_me;

#[pyfunction]
fn encode(text: &str) -> Vec<usize> {
    let _span = trace_me!("encode", bytes = text.len());
    text.split_whitespace().map(str::len).collect()
}

#[pymodule]
fn tokenizer(module: &Bound<'_, PyModule>) -> PyResult<()> {
    tracewright::init_library();
    module.add_function(wrap_pyfunction!(encode, module)?)
}
