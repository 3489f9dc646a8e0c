//! The few functions of CUDA that the checks call, and a kernel that times itself.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tracewright_cupti::internal::DRIVER;
use tracewright_process::internal::Library;

const KERNELS: &str = concat!(include_str!("kernels.ptx"), "\0");
const NOTHING: &CStr = c"_ZN5check7nothingIN6tensor4ViewIDF16_Li4EEEN6tensor4ViewIDF16_Li4EEEN6tensor4ViewIDF16_Li4EEEN6tensor4ViewIDF16_Li4EEEEEvNS_9ArgumentsIT_EENS_6LayoutE";
const TABLE_BYTES: usize = 1 << 20;
pub const COPIED_BYTES: usize = 3 << 20;

/// A context, a library, a kernel, a stream, a graph or an address on the device.
pub type Handle = usize;

/// Calls a function of a library, which must return 0.
macro_rules! call {
    ($library:expr, $name:literal $(, $argument:expr => $type:ty)*) => {{
        // SAFETY: each use gives the function's own signature, and pointers that are live for the call.
        let status = unsafe { $library.function::<unsafe extern "C" fn($($type),*) -> u32>($name)?($($argument),*) };
        ensure!(status == 0, "{:?} failed with error {status}", $name);
    }};
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Dimensions([u32; 3]);

type Arguments = *const *const c_void;
type Launch = unsafe extern "C" fn(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, Arguments, Arguments) -> u32;

/// One run of the kernel `spin`, as that kernel saw it.
#[derive(Clone, Copy, Debug)]
pub struct Truth {
    pub tag: u64,
    pub start: u64,
    pub end: u64,
}

/// The first GPU.
#[derive(Clone, Copy)]
pub struct Gpu {
    context: Handle,
    launch: Launch,
    spin: Handle,
    nothing: Handle,
    table: Handle,
    scratch: Handle,
}

fn load(name: &str) -> Result<Library> {
    // SAFETY: the names are those of NVIDIA's libraries.
    Ok(unsafe { Library::load(name) }?)
}

impl Gpu {
    pub fn open() -> Result<Self> {
        let driver = load(DRIVER)?;
        // SAFETY: the type is the function's signature.
        let launch = unsafe { driver.function(c"cuLaunchKernel") }?;
        let (mut gpu, mut library) = (Self { context: 0, launch, spin: 0, nothing: 0, table: 0, scratch: 0 }, 0);
        call!(driver, c"cuInit", 0 => u32);
        call!(driver, c"cuDevicePrimaryCtxRetain", &mut gpu.context => &mut Handle, 0 => i32);
        gpu.use_on_this_thread()?;
        call!(driver, c"cuLibraryLoadData", &mut library => &mut Handle, KERNELS.as_ptr() => *const u8,
            0 => usize, 0 => usize, 0 => u32, 0 => usize, 0 => usize, 0 => u32);
        for (kernel, name) in [(&mut gpu.spin, c"spin"), (&mut gpu.nothing, NOTHING)] {
            call!(driver, c"cuLibraryGetKernel", kernel => &mut Handle, library => Handle, name.as_ptr() => *const c_char);
        }
        for (address, bytes) in [(&mut gpu.table, TABLE_BYTES), (&mut gpu.scratch, COPIED_BYTES)] {
            call!(driver, c"cuMemAlloc_v2", address => &mut Handle, bytes => usize);
        }
        Ok(gpu)
    }

    /// The card's name, and the newest CUDA that its driver serves.
    pub fn describe(&self) -> Result<String> {
        let (driver, mut name, mut version) = (load(DRIVER)?, [0_u8; 256], 0);
        call!(driver, c"cuDeviceGetName", name.as_mut_ptr() => *mut u8, 255 => i32, 0 => i32);
        call!(driver, c"cuDriverGetVersion", &mut version => &mut i32);
        let name = CString::from(CStr::from_bytes_until_nul(&name)?).into_string()?;
        Ok(format!("{name}, with a driver for CUDA {}.{}", version / 1000, version % 1000 / 10))
    }

    pub fn use_on_this_thread(&self) -> Result<()> {
        call!(load(DRIVER)?, c"cuCtxSetCurrent", self.context => Handle);
        Ok(())
    }

    pub fn new_stream(&self) -> Result<Handle> {
        const APART_FROM_DEFAULT_STREAM: u32 = 1;
        let mut stream = 0;
        call!(load(DRIVER)?, c"cuStreamCreate", &mut stream => &mut Handle, APART_FROM_DEFAULT_STREAM => u32);
        Ok(stream)
    }

    fn launch(&self, kernel: Handle, stream: Handle, arguments: Arguments) -> Result<()> {
        // SAFETY: the callers pass the arguments that their kernels take.
        let status = unsafe { (self.launch)(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, ptr::null()) };
        ensure!(status == 0, "cuLaunchKernel failed with error {status}");
        Ok(())
    }

    pub fn launch_nothing(&self, stream: Handle) -> Result<()> {
        self.launch(self.nothing, stream, ptr::null())
    }

    pub fn spin(&self, stream: Handle, time: Duration, tag: u64) -> Result<()> {
        self.with_arguments_of_spin(time, tag, |arguments| self.launch(self.spin, stream, arguments))
    }

    /// Launches as C++ programs do. The runtime's library comes with CUPTI's in the toolkit and in PyTorch.
    pub fn spin_through_runtime(&self, stream: Handle, time: Duration, tag: u64) -> Result<()> {
        let runtime = load("libcudart.so.13").or_else(|_| load("libcudart.so.12")).context("no CUDA runtime")?;
        let one = Dimensions([1; 3]);
        self.with_arguments_of_spin(time, tag, |arguments| {
            call!(runtime, c"cudaLaunchKernel", self.spin => Handle, one => Dimensions, one => Dimensions,
                arguments => Arguments, 0 => usize, stream => Handle);
            Ok(())
        })
    }

    fn with_arguments_of_spin(&self, time: Duration, tag: u64, launch: impl Fn(Arguments) -> Result<()>) -> Result<()> {
        let values = [self.table as u64, time.as_nanos() as u64, tag];
        launch(values.each_ref().map(|value| ptr::from_ref(value).cast()).as_ptr())
    }

    /// Fills memory on the device, copies to it, and copies from it.
    pub fn move_memory(&self) -> Result<()> {
        let (driver, mut bytes) = (load(DRIVER)?, vec![7_u8; COPIED_BYTES]);
        call!(driver, c"cuMemsetD8_v2", self.scratch => Handle, 1 => u8, COPIED_BYTES => usize);
        call!(driver, c"cuMemcpyHtoD_v2", self.scratch => Handle, bytes.as_ptr() => *const u8, COPIED_BYTES => usize);
        call!(driver, c"cuMemcpyDtoH_v2", bytes.as_mut_ptr() => *mut u8, self.scratch => Handle, COPIED_BYTES => usize);
        Ok(())
    }

    /// A graph of what `launches` puts on the stream.
    pub fn capture(&self, stream: Handle, launches: impl FnOnce() -> Result<()>) -> Result<Handle> {
        let (driver, mut graph, mut runnable) = (load(DRIVER)?, 0, 0);
        call!(driver, c"cuStreamBeginCapture_v2", stream => Handle, 0 => u32);
        launches()?;
        call!(driver, c"cuStreamEndCapture", stream => Handle, &mut graph => &mut Handle);
        call!(driver, c"cuGraphInstantiateWithFlags", &mut runnable => &mut Handle, graph => Handle, 0 => u64);
        Ok(runnable)
    }

    pub fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        call!(load(DRIVER)?, c"cuGraphLaunch", graph => Handle, stream => Handle);
        Ok(())
    }

    pub fn wait_for(&self, stream: Handle) -> Result<()> {
        call!(load(DRIVER)?, c"cuStreamSynchronize", stream => Handle);
        Ok(())
    }

    /// Call this before the first `spin` whose truth is wanted.
    pub fn forget_truth(&self) -> Result<()> {
        call!(load(DRIVER)?, c"cuMemsetD8_v2", self.table => Handle, 0 => u8, TABLE_BYTES => usize);
        self.wait_for(0)
    }

    /// Every run of `spin` since the truth was last forgotten, in order of start.
    pub fn truth(&self) -> Result<Vec<Truth>> {
        let (driver, mut words) = (load(DRIVER)?, vec![0_u64; TABLE_BYTES / 8]);
        call!(driver, c"cuCtxSynchronize");
        call!(driver, c"cuMemcpyDtoH_v2", words.as_mut_ptr() => *mut u64, self.table => Handle, TABLE_BYTES => usize);
        let rows = words[1..].as_chunks().0.iter().take(words[0] as usize);
        let mut truth: Vec<_> = rows.map(|&[tag, start, end]| Truth { tag, start, end }).collect();
        truth.sort_by_key(|run| run.start);
        Ok(truth)
    }
}
