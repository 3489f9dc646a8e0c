//! A small network, described to the profiling service and instrumented with spans.

use std::hint::black_box;
use std::sync::Arc;

use tracewright::arm::pipe::well_known::NAME;
use tracewright::arm::pipe::{EncodeError, Message};
use tracewright::arm::service::{Network, ProfilingService, Workload};
use tracewright::guid::GuidGenerator;
use tracewright::trace_me;

use crate::npu::{CORES, Npu};

#[derive(Clone, Copy)]
enum Operation {
    Dense { outputs: usize },
    Relu,
}

const LAYERS: [(&str, Operation); 3] = [
    ("hidden", Operation::Dense { outputs: 256 }),
    ("relu", Operation::Relu),
    ("logits", Operation::Dense { outputs: 10 }),
];

pub struct Model {
    npu: Arc<Npu>,
    network: Network,
    workloads: [Workload; LAYERS.len()],
}

impl Model {
    pub fn load(service: &ProfilingService, npu: Arc<Npu>) -> Result<Self, EncodeError> {
        // Anything that the helpers do not describe can be put on the timeline by hand.
        let (mut timeline, warm_up) = (service.timeline_writer(), GuidGenerator::global().next());
        timeline.write(Message::Entity(warm_up.into()))?;
        timeline.tag(warm_up, NAME, "warm up");
        timeline.start(warm_up);
        black_box(npu.dense(0, &[0.0; 100], 100));
        timeline.end(warm_up);

        let mut network = service.network("classify");
        let mut previous = network.layer("input", &[]);
        let workloads = LAYERS.map(|(name, operation)| {
            previous = network.layer(name, &[previous]);
            network.workload(previous, if matches!(operation, Operation::Relu) { "Cpu" } else { "Npu" })
        });
        Ok(Self { npu, network: network.load(), workloads })
    }

    pub fn run(&self, request: u64, mut values: Vec<f32>) -> Vec<f32> {
        let inference = self.network.inference();
        for ((name, operation), workload) in LAYERS.into_iter().zip(self.workloads) {
            let (_execution, _span) = (inference.execute(workload), trace_me!(name: name));
            match operation {
                Operation::Dense { outputs } => values = self.npu.dense(request as usize % CORES, &values, outputs),
                Operation::Relu => values.iter_mut().for_each(|value| *value = value.max(0.0)),
            }
        }
        values
    }
}
