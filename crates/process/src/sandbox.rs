//! Whether the process runs under gVisor, whose signals and file locks are not quite Linux's.

/// gVisor gives the same made-up date for every build of its kernel.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub fn is_under_gvisor() -> bool {
    // SAFETY: the structure is plain data, and stays zeros or is filled with texts that each end with a zero.
    let [release, version] = unsafe {
        let mut system: libc::utsname = std::mem::zeroed();
        libc::uname(&mut system);
        [&system.release, &system.version]
            .map(|text| std::ffi::CStr::from_ptr(text.as_ptr()).to_string_lossy().into_owned())
    };
    version.contains("Sun Jan 10 15:06:54 PST 2016") || release.contains("gvisor")
}

/// gVisor runs only programs for Linux.
#[cfg(not(target_os = "linux"))]
pub fn is_under_gvisor() -> bool {
    false
}
