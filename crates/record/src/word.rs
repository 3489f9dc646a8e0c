/// Words are atomic because one thread may read a chunk while another fills in an end.
#[cfg(not(tracewright_loom))]
pub type Word = std::sync::atomic::AtomicU64;
/// Loom's words stand in when it checks the recorder.
#[cfg(tracewright_loom)]
pub type Word = loom::sync::atomic::AtomicU64;
