//! Writes the work of GPUs as XProf reads it: a plane for each GPU, and a line for each of its streams.

use foldhash::HashMap;
use tracewright_process::internal::TrimHeapOnDrop;
use tracewright_record::internal::keys::{ANNOTATION, COPY_DETAILS, CORRELATION, FILL_DETAILS, KERNEL_DETAILS};
use tracewright_record::internal::{GpuLosses, Gpus, Operation, Shape};

use super::prepared::prepare_argument;
use super::{GPU_PLANES, SpaceBuilder};
use crate::{Value, stat};

/// The decoder has freed its copies of the batches, which for this much work took 8 MiB in small pieces.
const WORK_WORTH_A_TRIM: usize = 1 << 18;

/// What is missing from the planes of the GPUs.
#[derive(Debug, Default)]
pub struct GpuGaps {
    /// The work of which nothing is known.
    pub losses: GpuLosses,
    /// Whether a ring had replaced all the work of the profile's time with later work.
    pub is_overwritten: bool,
    /// The work that had not finished when it was collected.
    pub unfinished: u64,
    /// The name, the stream and the GPU of the first of those.
    pub first_unfinished: Option<String>,
}

/// What the events of one operation share, encoded for its plane.
#[derive(Clone)]
struct Prepared {
    plane: usize,
    name_id: u64,
    correlation_key_id: u64,
    details: Vec<u8>,
}

/// Writes `gpus`, whose times are `shift` nanoseconds behind the builder's.
pub(super) fn add_gpus(builder: &mut SpaceBuilder, gpus: &Gpus, shift: u64) -> GpuGaps {
    if gpus.work.len() > WORK_WORTH_A_TRIM {
        drop(TrimHeapOnDrop);
    }
    let mut gaps = GpuGaps { losses: gpus.losses, is_overwritten: gpus.is_overwritten, ..GpuGaps::default() };
    let mut operations = vec![None; gpus.operations.len()];
    let mut annotations = HashMap::<(usize, u32), Vec<u8>>::default();
    for work in &gpus.work {
        let operation @ &Operation { device, stream, .. } = &gpus.operations[work.operation as usize];
        let name = &gpus.texts[operation.name as usize];
        let Some(nanos) = work.nanos else {
            gaps.unfinished += 1;
            gaps.first_unfinished.get_or_insert_with(|| format!("{name}, on stream {stream} of GPU {device}"));
            continue;
        };
        let prepared = operations[work.operation as usize].get_or_insert_with(|| prepare(builder, operation, name));
        let plane = &mut builder.planes[prepared.plane];
        let annotation = annotations.entry((prepared.plane, work.annotation)).or_insert_with(|| {
            let (text, mut argument) = (gpus.texts[work.annotation as usize].as_str(), Vec::new());
            if !text.is_empty() {
                prepare_argument(plane, ANNOTATION, &text.into(), &mut argument);
            }
            argument
        });
        let start = work.start.saturating_add(shift);
        let mut line = plane.line(stream.into(), format_args!("Stream #{stream}"));
        line.add_event_with(prepared.name_id, start..start.saturating_add(nanos), 0, |_, out| {
            out.extend_from_slice(annotation);
            stat::encode(&Value::Uint(work.correlation_id.into()), prepared.correlation_key_id, out);
            out.extend_from_slice(&prepared.details);
        });
    }
    gaps
}

fn prepare(builder: &mut SpaceBuilder, operation: &Operation, name: &str) -> Prepared {
    let index = builder.plane_index(&format!("{GPU_PLANES}{}", operation.device));
    let (plane, mut details) = (&mut builder.planes[index], Vec::new());
    if let Some((key, text)) = details_of(operation.shape) {
        prepare_argument(plane, key, &text.into(), &mut details);
    }
    let (name_id, correlation_key_id) = (plane.event_names.id(name), plane.keys.names.id(CORRELATION));
    Prepared { plane: index, name_id, correlation_key_id, details }
}

fn details_of(shape: Shape) -> Option<(&'static str, String)> {
    let axes = |[x, y, z]: [u32; 3]| format!("{x},{y},{z}");
    Some(match shape {
        Shape::Kernel { grid, block, registers, shared_bytes: [fixed, added] } => {
            let (grid, block) = (axes(grid), axes(block));
            let text =
                format!("regs:{registers} static_shared:{fixed} dynamic_shared:{added} grid:{grid} block:{block}");
            (KERNEL_DETAILS, text)
        }
        Shape::Copy(bytes) => (COPY_DETAILS, format!("size:{bytes}")),
        Shape::Fill(bytes) => (FILL_DETAILS, format!("size:{bytes}")),
        Shape::Graph => return None,
    })
}
