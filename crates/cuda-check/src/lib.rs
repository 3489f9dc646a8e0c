//! What the program `cuda-check` shares with `pytorch.py`, which loads this as a library.
//!
//! # The checks
//!
//! | checks | what they demand |
//! |---|---|
//! | `streams`, `threads`, `graphs`, `runtime`, `idle` | Every kernel is there once, in its layer, within 5% of its own clock, and between its launch and the wait for it. That also holds after a minute idle, and in a second capture. |
//! | `copies`, `whole-graphs` | Copies and memsets have their sizes, and a graph is one event if other code has asked CUPTI for that. |
//! | `unfinished`, `stop-in-wait` | Queued work is kept, a stuck kernel is named, and no wait's span stays open. |
//! | `kill`, `exit`, `fork`, `subscriber` | A ring is recovered, an exit keeps its status and its last kernels, a child can use the GPU, and another profiler keeps its records. |
//! | `records` | With `--save FOLDER`, it keeps CUPTI's raw records. The tests replay those of the H100. |
//! | `cost`, `growth` | It prints the cost of a launch. Neither that nor the memory grows in five minutes. |

pub mod bare;
mod exports;
