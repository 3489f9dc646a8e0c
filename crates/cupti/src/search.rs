//! Finds the driver, and a CUPTI that suits it.

#![allow(unsafe_code)]

use std::path::PathBuf;
use std::sync::OnceLock;
use std::{env, io};

use tracewright_process::internal::Library;

use crate::api::Cupti;

/// The name of the driver's library.
pub const DRIVER: &str = "libcuda.so.1";
/// The names of CUPTI's library, newest first, each with the oldest driver that it works with.
const NAMES: [(&str, i32); 4] =
    [("libcupti.so.13", 13_000), ("libcupti.so.12", 12_000), ("libcupti.so.11.8", 0), ("libcupti.so", 0)];

static CUPTI: OnceLock<Cupti> = OnceLock::new();

/// The process's CUPTI, which is loaded now if need be.
///
/// # Errors
///
/// If there is no driver, or no CUPTI that can be used.
pub fn cupti() -> io::Result<&'static Cupti> {
    if let Some(cupti) = loaded_cupti() {
        return Ok(cupti);
    }
    // SAFETY: the library of this name is NVIDIA's driver.
    let driver = unsafe { Library::load(DRIVER) }
        .map_err(|cause| io::Error::other(format!("NVIDIA's driver cannot be loaded: {cause}")))?;
    let missing =
        "CUPTI's library was not found; put the folder of libcupti.so.13 or libcupti.so.12 in LD_LIBRARY_PATH";
    let library = find_library(driver_version(&driver)).ok_or_else(|| io::Error::other(missing))?;
    // SAFETY: the library has one of CUPTI's names, and the driver has been loaded.
    let cupti = unsafe { Cupti::of(&library) }
        .map_err(|cause| io::Error::other(format!("CUPTI's library cannot be used: {cause}")))?;
    Ok(CUPTI.get_or_init(|| cupti))
}

pub(crate) fn loaded_cupti() -> Option<&'static Cupti> {
    CUPTI.get()
}

/// Such as 12,080 for CUDA 12.8. Asking does not initialise the driver, so the program can still fork.
fn driver_version(driver: &Library) -> Option<i32> {
    let mut version = 0;
    // SAFETY: the type is the function's signature, and the call gets a live number.
    let status =
        unsafe { driver.function::<unsafe extern "C" fn(*mut i32) -> u32>(c"cuDriverGetVersion").ok()?(&mut version) };
    (status == 0).then_some(version)
}

/// One that the program has loaded comes first, since two in a process would not know of each other.
fn find_library(driver_version: Option<i32>) -> Option<Library> {
    if let Some(library) = NAMES.iter().find_map(|(name, _)| Library::if_loaded(name)) {
        return Some(library);
    }
    let named_toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let toolkits = named_toolkits.filter(|toolkit| toolkit.is_absolute()).chain(["/usr/local/cuda".into()]);
    let in_toolkits = toolkits.flat_map(|toolkit| ["lib64", "extras/CUPTI/lib64", "lib"].map(|lib| toolkit.join(lib)));
    // With the empty folder, the system's loader does the search.
    [PathBuf::new()].into_iter().chain(in_toolkits).find_map(|folder| {
        let mut suitable = NAMES.iter().filter(|&&(_, oldest)| driver_version.is_none_or(|version| version >= oldest));
        // SAFETY: a library of this name is NVIDIA's CUPTI.
        suitable.find_map(|(name, _)| unsafe { Library::load(folder.join(name)) }.ok())
    })
}
