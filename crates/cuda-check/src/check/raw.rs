//! Saves what CUPTI delivers for a little work of each kind, so that tests can replay it without a GPU.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tracewright_cuda_check::bare;
use tracewright_cupti::internal::{Cupti, cupti, layout};
use tracewright_process::internal::Library;

use crate::Options;
use crate::gpu::Gpu;
use crate::work::{graph_of, round, run_graph};

pub fn record(options: &Options) -> Result<String> {
    let (gpu, cupti) = (Gpu::open()?, cupti()?);
    let streams = [gpu.new_stream()?, gpu.new_stream()?];
    let graph = graph_of(&gpu, streams[0], 4, 3)?;
    // A kernel's first launch loads its code, which takes long.
    gpu.forget_truth()?;
    round(&gpu, &streams, 0..1)?;
    gpu.forget_truth()?;
    let tracer = bare::Tracer::start(true)?;
    round(&gpu, &streams, 0..4)?;
    gpu.move_memory()?;
    run_graph(&gpu, streams[0], 4, graph)?;
    let seen = tracer.stop();
    ensure!(seen.record_count == 10, "CUPTI delivered {} records", seen.record_count);

    let functions: BTreeMap<_, _> = cupti.traced_functions().collect();
    let callback = |&(id, site, correlation, nanos): &(u32, u32, u32, u64)| {
        let function = functions[&id];
        json!({ "function": function, "site": site, "correlation": correlation, "nanos": nanos })
    };
    let hex = |record: &Vec<u8>| record.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let recording = json!({
        "gpu": gpu.describe()?,
        "cupti_version": cupti.version,
        "callbacks": Vec::from_iter(seen.callbacks.iter().map(callback)),
        "buffers": Vec::from_iter(seen.buffers.iter().map(|records| Vec::from_iter(records.iter().map(hex)))),
        "names": seen.names,
        "true_nanos": Vec::from_iter(gpu.truth()?.iter().map(|run| run.end - run.start)),
    });
    let Some(folder) = &options.save else { return Ok("10 records, which --save would keep".into()) };
    fs::write(folder.join("records.json"), format!("{recording:#}\n"))?;
    Ok("10 records, in records.json".into())
}

/// Demands that a CUPTI cuts the buffers of a recording into the same records. Up to 13.1, that needs no driver.
#[allow(unsafe_code)]
pub fn walk(library: &Path, recording: &Path) -> Result<()> {
    // SAFETY: whoever runs this names the library as CUPTI.
    let cupti = unsafe { Cupti::of(&Library::load(library)?) }?;
    let mut recording: Value = serde_json::from_slice(&fs::read(recording)?)?;
    let buffers: Vec<Vec<String>> = serde_json::from_value(recording["buffers"].take())?;
    let bytes_of = |hex: &String| -> Result<Vec<u8>> {
        let byte = |at| Ok(u8::from_str_radix(hex.get(at..at + 2).context("half a byte")?, 16)?);
        (0..hex.len()).step_by(2).map(byte).collect()
    };
    for buffer in &buffers {
        let records = buffer.iter().map(bytes_of).collect::<Result<Vec<_>>>()?;
        ensure!(bare::records_of(&cupti, &mut records.concat()) == records, "the records start elsewhere");
    }
    let functions: Vec<_> = cupti.traced_functions().map(|(_, name)| name).collect();
    println!("{}", json!({ "records": buffers.concat().len(), "functions": functions }));
    Ok(())
}

/// By the names in NVIDIA's headers: the value of each constant, and the offset of each field.
pub fn offsets() -> Value {
    use layout::*;
    let with = |fields: Fields, mut more: Value| {
        let Fields { start, end, device, stream, correlation, .. } = fields;
        for (name, offset) in
            [("start", start), ("end", end), ("deviceId", device), ("streamId", stream), ("correlationId", correlation)]
        {
            more[name] = offset.into();
        }
        more
    };
    let of_kernel = json!({
        "kind": 0, "registersPerThread": KERNEL_REGISTERS, "name": KERNEL_NAME,
        "gridX": KERNEL_GRID, "gridZ": KERNEL_GRID + 8, "blockX": KERNEL_BLOCK, "blockZ": KERNEL_BLOCK + 8,
        "staticSharedMemory": KERNEL_STATIC_SHARED, "dynamicSharedMemory": KERNEL_DYNAMIC_SHARED,
    });
    json!({
        "constants": {
            "CUPTI_CB_DOMAIN_DRIVER_API": DRIVER_API,
            "CUPTI_API_ENTER": API_ENTER,
            "CUPTI_ACTIVITY_FLAG_FLUSH_FORCED": FLUSH_FORCED,
            "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED": MULTIPLE_SUBSCRIBERS,
            "CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL": KERNEL.kind,
            "CUPTI_ACTIVITY_KIND_MEMCPY": COPY.kind,
            "CUPTI_ACTIVITY_KIND_MEMCPY2": PEER_COPY.kind,
            "CUPTI_ACTIVITY_KIND_MEMSET": FILL.kind,
            "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": GRAPH.kind,
        },
        "structures": {
            "CUpti_CallbackData": { "callbackSite": CALLBACK_SITE, "correlationId": CALLBACK_CORRELATION },
            "CUpti_ActivityKernel": with(KERNEL, of_kernel),
            "CUpti_ActivityMemcpy": with(COPY, json!({ "copyKind": COPY_DIRECTION, "bytes": BYTES })),
            "CUpti_ActivityMemcpyPtoP": with(PEER_COPY, json!({ "bytes": BYTES })),
            "CUpti_ActivityMemset": with(FILL, json!({ "bytes": BYTES })),
            "CUpti_ActivityGraphTrace": with(GRAPH, json!({})),
        },
    })
}
