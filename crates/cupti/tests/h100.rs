//! Reads the raw records that CUPTI 13.0 delivered on an H100. `cuda-check --only records --save FOLDER` made the file.

use serde_json::Value;
use tracewright_cupti::internal::layout::{Name, WorkRecord};
use tracewright_record::internal::Shape;

fn recording() -> (Value, Vec<Vec<u8>>) {
    let recording: Value = serde_json::from_str(include_str!("h100.json")).unwrap();
    let buffers: Vec<Vec<String>> = serde_json::from_value(recording["buffers"].clone()).unwrap();
    let bytes =
        |hex: &String| (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
    (recording, buffers.iter().flatten().map(bytes).collect())
}

#[test]
fn each_record_has_its_launch_its_shape_and_the_time_that_the_kernel_measured() {
    let (recording, records) = recording();
    let mut true_nanos = recording["true_nanos"].as_array().unwrap().iter().map(|nanos| nanos.as_u64().unwrap());
    let (callbacks, mut found) = (recording["callbacks"].as_array().unwrap(), Vec::new());
    for record in records.iter().map(|record| WorkRecord::read(record).unwrap()) {
        let launch = callbacks.iter().find(|callback| callback["correlation"] == record.correlation).unwrap();
        assert!(launch["nanos"].as_u64().unwrap() < record.start && record.device == 0);
        let name = match (record.name, record.shape) {
            (
                Name::At(address),
                Shape::Kernel { grid: [1, 1, 1], block: [1, 1, 1], registers: 18, shared_bytes: [0, 0] },
            ) => {
                assert!((0..1500).contains(&(record.end - record.start - true_nanos.next().unwrap())));
                recording["names"][address.to_string()].as_str().unwrap()
            }
            (Name::Fixed(name), Shape::Copy(3_145_728) | Shape::Fill(3_145_728)) => name,
            other => panic!("{other:?}"),
        };
        found.push((launch["function"].as_str().unwrap(), name, record.stream));
    }
    let mut expected = [13, 14, 13, 14].map(|stream| ("cuLaunchKernel", "spin", stream)).to_vec();
    expected.extend([
        ("cuMemsetD8_v2", "Memset", 7),
        ("cuMemcpyHtoD_v2", "MemcpyH2D", 7),
        ("cuMemcpyDtoH_v2", "MemcpyD2H", 7),
    ]);
    expected.extend([("cuGraphLaunch", "spin", 13); 3]);
    assert_eq!(found, expected);
}

#[test]
fn a_record_that_is_cut_short_or_of_another_kind_is_passed_over() {
    let mut kernel = recording().1.remove(0);
    assert!((0..112).all(|len| WorkRecord::read(&kernel[..len]).is_none()));
    kernel[0] = 4;
    assert_eq!(WorkRecord::read(&kernel), None);
}
