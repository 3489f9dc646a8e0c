//! Other people's shared libraries, which are found at run time. None is ever unloaded, since it may have started threads.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_void};
use std::path::PathBuf;
use std::ptr::NonNull;
use std::{io, mem};

/// A library that is in the process.
#[derive(Debug)]
pub struct Library(NonNull<c_void>);

impl Library {
    /// The library of this name, if the process has loaded it already.
    pub fn if_loaded(name: &str) -> Option<Self> {
        // SAFETY: nothing is loaded, so no initialiser runs.
        unsafe { system::open(name.as_ref(), false) }.ok().map(Self)
    }

    /// Loads a library by its path, or by a name that the system's loader looks for.
    ///
    /// # Errors
    ///
    /// With the loader's own words. A privileged program also refuses a path, which its user may have chosen.
    ///
    /// # Safety
    ///
    /// The library's initialisers run.
    pub unsafe fn load(name: impl AsRef<OsStr>) -> io::Result<Self> {
        // SAFETY: the caller vouches for the library.
        unsafe { system::open(name.as_ref(), true) }.map(Self)
    }

    /// One of the library's functions.
    ///
    /// # Errors
    ///
    /// If it has none of this name.
    ///
    /// # Safety
    ///
    /// `F` must be a pointer to a function, with that function's signature.
    pub unsafe fn function<F: Copy>(&self, name: &CStr) -> io::Result<F> {
        const { assert!(size_of::<F>() == size_of::<NonNull<c_void>>()) };
        let missing = || io::Error::other(format!("it has no function {}", name.to_string_lossy()));
        let address = system::symbol(self.0, name).ok_or_else(missing)?;
        // SAFETY: the caller vouches for the type, and the sizes are equal.
        Ok(unsafe { mem::transmute_copy(&address) })
    }
}

/// The shared library that this code is in, or `None` if it is in the program itself. Only Linux says.
///
/// That library can no longer be unloaded, since threads will run its code.
pub fn keep_own_library() -> Option<PathBuf> {
    let path = system::own_library()?;
    // SAFETY: nothing is loaded, so no initialiser runs. The handle is never closed.
    let _ = unsafe { system::open(path.as_ref(), false) };
    Some(path)
}

/// The size of the writable variables of the program and its libraries. It is 0 outside Linux.
pub fn static_bytes() -> usize {
    system::static_bytes()
}

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::{CStr, CString, OsStr, c_int, c_void};
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;
    use std::ptr::NonNull;
    use std::{io, mem, slice};

    pub(super) unsafe fn open(name: &OsStr, may_load: bool) -> io::Result<NonNull<c_void>> {
        // SAFETY: the call takes no pointer.
        if name.as_bytes().contains(&b'/') && unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
            return Err(io::Error::other("a program with raised privileges loads no library by its path"));
        }
        let (name, flags) = (CString::new(name.as_bytes())?, if may_load { 0 } else { libc::RTLD_NOLOAD });
        // SAFETY: the name ends with a zero, and the caller vouches for the library.
        NonNull::new(unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags) }).ok_or_else(|| {
            // SAFETY: the result is null, or a text that lasts until this thread's next call to the loader.
            let cause = unsafe { NonNull::new(libc::dlerror()).map(|text| CStr::from_ptr(text.as_ptr())) };
            io::Error::other(cause.unwrap_or_default().to_string_lossy())
        })
    }

    pub(super) fn symbol(library: NonNull<c_void>, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle came from `dlopen` and is never closed, and the name ends with a zero.
        NonNull::new(unsafe { libc::dlsym(library.as_ptr(), name.as_ptr()) })
    }

    pub(super) fn own_library() -> Option<PathBuf> {
        let module_at = |address: usize| {
            // SAFETY: the structure is plain data, and the call only compares the address.
            unsafe {
                let mut module: libc::Dl_info = mem::zeroed();
                (libc::dladdr(address as *const c_void, &mut module) != 0 && !module.dli_fname.is_null())
                    .then_some(module)
            }
        };
        // SAFETY: the call takes no pointer.
        let program = module_at(unsafe { libc::getauxval(libc::AT_PHDR) } as usize)?;
        let own = module_at(own_library as *const () as usize).filter(|own| own.dli_fbase != program.dli_fbase)?;
        // SAFETY: the loader keeps the name for as long as this code is loaded.
        Some(OsStr::from_bytes(unsafe { CStr::from_ptr(own.dli_fname) }.to_bytes()).into())
    }

    pub(super) fn static_bytes() -> usize {
        unsafe extern "C" fn add(library: *mut libc::dl_phdr_info, _: usize, total: *mut c_void) -> c_int {
            // SAFETY: the loader passes a live description with that many headers, and the total is the caller's.
            let (headers, total) = unsafe {
                (slice::from_raw_parts((*library).dlpi_phdr, (*library).dlpi_phnum.into()), &mut *total.cast::<usize>())
            };
            let writable =
                headers.iter().filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W != 0);
            *total += writable.map(|header| header.p_memsz as usize).sum::<usize>();
            0
        }
        let mut total = 0_usize;
        // SAFETY: the callback does not unwind, and the total outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut total).cast()) };
        total
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::ffi::{CStr, OsStr, c_void};
    use std::io;
    use std::ptr::NonNull;

    pub(super) unsafe fn open(_: &OsStr, _: bool) -> io::Result<NonNull<c_void>> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "Tracewright loads libraries only on Linux"))
    }

    pub(super) fn symbol(_: NonNull<c_void>, _: &CStr) -> Option<NonNull<c_void>> {
        None
    }

    pub(super) fn own_library() -> Option<std::path::PathBuf> {
        None
    }

    pub(super) fn static_bytes() -> usize {
        0
    }
}
