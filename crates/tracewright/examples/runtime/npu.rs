//! A make-believe accelerator with two cores. Like real hardware, it keeps its own
//! counters, and they are read only while a tool wants them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use tracewright::arm::service::{Backend, BackendContext, BackendSample, HostError, now_ns};
use tracewright::counters::CounterSpec;

pub const CORES: usize = 2;

#[derive(Default)]
pub struct Npu {
    /// Since they were last read. A core's id for the service is its index.
    multiplications: [AtomicI64; CORES],
    selected: Mutex<Vec<u16>>,
}

impl Npu {
    /// A dense layer, with made-up weights.
    pub fn dense(&self, core: usize, input: &[f32], outputs: usize) -> Vec<f32> {
        self.multiplications[core].fetch_add((input.len() * outputs) as i64, Ordering::Relaxed);
        let weight = |row: usize, column: usize| ((row * 31 + column * 17) % 13) as f32 / 600.0 - 0.009;
        (0..outputs).map(|row| input.iter().enumerate().map(|(column, x)| x * weight(row, column)).sum()).collect()
    }
}

impl BackendContext for Npu {
    fn register_counters(&self, backend: &Backend) -> Result<(), HostError> {
        let registry = backend.counter_registry();
        registry.register_category("Npu")?;
        let device = registry.register_device("Example NPU", CORES as u16)?;
        backend
            .register_counter(0, CounterSpec::delta("Npu", "Multiplications", "Products computed").device(&device))?;
        Ok(())
    }

    fn activate_counters(&self, _period: Duration, ids: &[u16]) -> Result<(), HostError> {
        *self.selected.lock().unwrap() = ids.into();
        Ok(())
    }

    fn report_counter_values(&self) -> Vec<BackendSample> {
        let read = |&id: &u16| (id, self.multiplications[usize::from(id)].swap(0, Ordering::Relaxed));
        vec![BackendSample { time_ns: now_ns(), values: self.selected.lock().unwrap().iter().map(read).collect() }]
    }
}
