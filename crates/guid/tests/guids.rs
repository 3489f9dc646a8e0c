//! Static GUIDs against Arm NN's, and dynamic ones under contention.

use std::collections::BTreeSet;
use std::thread;

use tracewright_guid::{Guid, GuidGenerator, StaticGuid};

#[test]
fn static_guids_equal_arm_nns() {
    for (text, expected) in [
        ("name", "909d3eebf6bfcd62"),
        ("type", "c5031b33ccac0e68"),
        ("index", "c135b893a52252f6"),
        ("backendId", "96e857c526d091b7"),
        ("child", "fd94d6a03f278213"),
        ("execution_of", "8192f722ec25eca4"),
        ("processId", "ebab89e049576b4c"),
        ("layer", "ccdad13e4a72da0d"),
        ("workload", "d9f0b6a9af97c96e"),
        ("network", "ea0290c68091f947"),
        ("connection", "da5964ee8508c01b"),
        ("inference", "d0893523889c4742"),
        ("workload_execution", "8d2ac15ccaa455b3"),
        ("start_of_life", "d9d7a6fe9f9c626d"),
        ("end_of_life", "a9ab7c9a29ac3388"),
        ("ARMNN_PROFILING_SOL", "ee499457a86532ef"),
        ("ARMNN_PROFILING_EOL", "960c28b8cccdcd90"),
    ] {
        assert_eq!(StaticGuid::of(text).to_string(), expected, "{text}");
        assert!(Guid::from(StaticGuid::of(text)).is_static());
    }
}

#[test]
fn threads_draw_each_guid_once_and_a_reset_starts_again() {
    let generator = GuidGenerator::new();
    let draw = || (0..10_000).map(|_| Guid::from(generator.next()).to_bits()).collect::<Vec<_>>();
    let drawn = thread::scope(|scope| [(); 4].map(|()| scope.spawn(draw)).map(|thread| thread.join().unwrap()));
    assert!(BTreeSet::from_iter(drawn.concat()).into_iter().eq(0..40_000));

    generator.reset();
    assert_eq!(Guid::from(generator.next()), Guid::from_bits(0));
}
