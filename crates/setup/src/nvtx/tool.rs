//! The tool's end of NVTX. Its library is given a table of empty slots, and fills them with its own functions.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::{io, mem, ptr};

use tracewright_process::internal::Library;

const DOMAIN: &CStr = c"Tracewright";
const VERSION: u16 = 3;

/// NVTX has its functions in six modules, which count from 1.
const MODULES: usize = 7;
/// The most functions that a module has, with the unused slot 0.
const SLOTS: usize = 16;
// Each is a module and a slot.
const NAME_THREAD: (usize, usize) = (1, 14);
const MARK: (usize, usize) = (5, 1);
const START: (usize, usize) = (5, 2);
const END: (usize, usize) = (5, 3);
const PUSH: (usize, usize) = (5, 4);
const POP: (usize, usize) = (5, 5);
const REGISTER_STRING: (usize, usize) = (5, 10);
const CREATE_DOMAIN: (usize, usize) = (5, 12);

type Slot = AtomicPtr<c_void>;

static FUNCTIONS: [[Slot; SLOTS]; MODULES] = [const { [const { Slot::new(ptr::null_mut()) }; SLOTS] }; MODULES];
/// The tool gets the address of each slot, in a list that ends with a null.
static ADDRESSES: [[AtomicPtr<Slot>; SLOTS + 1]; MODULES] =
    [const { [const { AtomicPtr::new(ptr::null_mut()) }; SLOTS + 1] }; MODULES];

#[repr(C)]
struct CallbacksTable {
    size: usize,
    slots_of_module: unsafe extern "C" fn(c_uint, *mut *const AtomicPtr<Slot>, *mut c_uint) -> c_int,
}

#[repr(C)]
struct VersionTable {
    size: usize,
    version: u32,
    reserved: u32,
    hear_version_of_tool: extern "C" fn(u32),
}

extern "C" fn export_table(id: u32) -> *const c_void {
    extern "C" fn hear_version_of_tool(_: u32) {}
    static CALLBACKS: CallbacksTable = CallbacksTable { size: size_of::<CallbacksTable>(), slots_of_module };
    static VERSIONS: VersionTable =
        VersionTable { size: size_of::<VersionTable>(), version: VERSION as u32, reserved: 0, hear_version_of_tool };
    match id {
        1 => ptr::from_ref(&CALLBACKS).cast(),
        3 => ptr::from_ref(&VERSIONS).cast(),
        _ => ptr::null(),
    }
}

unsafe extern "C" fn slots_of_module(module: c_uint, list: *mut *const AtomicPtr<Slot>, count: *mut c_uint) -> c_int {
    let Some((slots, addresses)) = FUNCTIONS.iter().zip(&ADDRESSES).nth(module as usize) else { return 0 };
    for (slot, address) in slots.iter().zip(addresses) {
        address.store(ptr::from_ref(slot).cast_mut(), SeqCst);
    }
    // SAFETY: the tool passes null, or a live value to fill in.
    unsafe {
        if let Some(list) = list.as_mut() {
            *list = addresses.as_ptr();
        }
        if let Some(count) = count.as_mut() {
            *count = SLOTS as c_uint;
        }
    }
    1
}

/// What a range or a mark shows.
pub(super) struct Label {
    pub(super) name: Name,
    pub(super) number: Option<i64>,
}

pub(super) enum Name {
    Registered(Handle),
    Text(CString),
}

/// The tool's own number for a domain or a name.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Handle(usize);

#[repr(C)]
#[derive(Default)]
struct Attributes {
    version: u16,
    size: u16,
    category_and_colour: [u32; 3],
    payload_type: i32,
    reserved: i32,
    payload: i64,
    message_type: i32,
    message: usize,
}

impl Label {
    /// The result may point into this label.
    fn attributes(&self) -> Attributes {
        let (message_type, message) = match &self.name {
            Name::Text(text) => (1, text.as_ptr().expose_provenance()),
            Name::Registered(handle) => (3, handle.0),
        };
        let (payload_type, payload) = self.number.map_or((0, 0), |number| (2, number));
        let size = size_of::<Attributes>() as u16;
        Attributes { version: VERSION, size, payload_type, payload, message_type, message, ..Attributes::default() }
    }
}

/// A tool may leave any slot empty, and that call then does nothing.
pub(super) struct Tool {
    domain: Handle,
}

/// Calls the function in a slot, if the tool has put one there.
macro_rules! call {
    ($slot:expr, fn($($type:ty),*) -> $result:ty, $($argument:expr),*) => {{
        let function = FUNCTIONS[$slot.0][$slot.1].load(SeqCst);
        // SAFETY: each use gives the signature that NVTX has for that slot, and pointers that are live for the call.
        unsafe {
            let function = mem::transmute::<*mut c_void, Option<unsafe extern "C" fn($($type),*) -> $result>>(function);
            function.map(|function| function($($argument),*))
        }
    }};
}

impl Tool {
    pub(super) fn load(path: &OsStr) -> io::Result<Self> {
        type Initialise = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
        // SAFETY: whoever runs the program has named the library as an NVTX tool, and such a tool has this function.
        if unsafe { Library::load(path)?.function::<Initialise>(c"InitializeInjectionNvtx2")?(export_table) } == 0 {
            return Err(io::Error::other("it has refused to start"));
        }
        Ok(Self { domain: call!(CREATE_DOMAIN, fn(*const c_char) -> Handle, DOMAIN.as_ptr()).unwrap_or(Handle(0)) })
    }

    pub(super) fn register(&self, name: &CStr) -> Option<Handle> {
        call!(REGISTER_STRING, fn(Handle, *const c_char) -> Handle, self.domain, name.as_ptr())
    }

    pub(super) fn name_thread(&self, id: u32, name: &CStr) {
        call!(NAME_THREAD, fn(u32, *const c_char) -> (), id, name.as_ptr());
    }

    pub(super) fn mark(&self, label: &Label) {
        call!(MARK, fn(Handle, &Attributes) -> (), self.domain, &label.attributes());
    }

    pub(super) fn push(&self, label: &Label) {
        call!(PUSH, fn(Handle, &Attributes) -> c_int, self.domain, &label.attributes());
    }

    pub(super) fn pop(&self) {
        call!(POP, fn(Handle) -> c_int, self.domain);
    }

    /// Returns the range's id.
    pub(super) fn start(&self, label: &Label) -> u64 {
        call!(START, fn(Handle, &Attributes) -> u64, self.domain, &label.attributes()).unwrap_or(0)
    }

    pub(super) fn end(&self, range: u64) {
        call!(END, fn(Handle, u64) -> (), self.domain, range);
    }
}
