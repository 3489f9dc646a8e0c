//! Turns a copy of a stack into the names of its functions. A file is read when a sample first leads into it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use framehop::{CacheNative, FrameAddress, MayAllocateDuringUnwind, Unwinder as _, UnwinderNative};
use tracewright_record::internal::{CUT_STACK, MAX_STACK_DEPTH, OFFSET_MARK};

use super::elf::Image;
use super::maps::Mapping;
use super::registers::Registers;
use super::section::Section;
use super::stack;

const MAX_NAME_CHARS: usize = 400;
/// A frame without tables can lead to an address that is no code. So after a reading of the mappings that brought
/// nothing new, a caller's address does not bring about another for this long.
const PAUSE_AFTER_VAIN_READING: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Unwinder {
    tables: UnwinderNative<Section, MayAllocateDuringUnwind>,
    cache: CacheNative<MayAllocateDuringUnwind>,
    /// In order of address. One that has been unloaded stays until another takes its place, for the samples that wait.
    modules: Vec<Module>,
    round: u64,
    round_of_last_reading: u64,
    last_vain_reading: Option<Instant>,
    /// The last stack's functions.
    functions: Vec<Arc<str>>,
    stripped_program: Option<String>,
}

struct Module {
    mapping: Mapping,
    /// `None` until a sample leads into it.
    loaded: Option<Loaded>,
    last_confirmed_round: u64,
}

struct Loaded {
    image: Option<Image>,
    /// Whether it can be unloaded, and the kernel says when it has been.
    needs_confirming: bool,
    /// By address.
    names: HashMap<u64, Arc<str>>,
}

impl Unwinder {
    pub(super) fn begin_round(&mut self) {
        self.round += 1;
    }

    /// A hint for the reader, if a sample has led into the program's own file and that has no symbols.
    pub(super) fn stripped_program(&self) -> Option<&str> {
        self.stripped_program.as_deref()
    }

    /// Outermost first.
    pub(super) fn functions(&mut self, registers: Registers, stack: &[AtomicU64]) -> &[Arc<str>] {
        let first = stack::first_address(registers) as u64;
        let mut read = |address: u64| {
            let index = address.checked_sub(first).filter(|offset| offset % 8 == 0).ok_or(())? / 8;
            stack.get(index as usize).map(|word| word.load(Relaxed)).ok_or(())
        };
        let (mut frame, mut registers) =
            (FrameAddress::InstructionPointer(registers.instruction), registers.for_unwinding());
        self.functions.clear();
        let is_whole = loop {
            let Some(name) = self.name_at(frame) else { break false };
            self.functions.push(name);
            match self.tables.unwind_frame(frame, &mut registers, &mut self.cache, &mut read) {
                Ok(caller) => match caller.and_then(FrameAddress::from_return_address) {
                    None => break self.functions.len() > 1,
                    Some(_) if self.functions.len() == MAX_STACK_DEPTH => break false,
                    Some(caller) => frame = caller,
                },
                Err(_) => break false,
            }
        };
        self.functions.extend((!is_whole).then(|| CUT_STACK.into()));
        self.functions.reverse();
        &self.functions
    }

    /// `None` if no code is known there.
    fn name_at(&mut self, frame: FrameAddress) -> Option<Arc<str>> {
        let (address, round) = (frame.address_for_lookup(), self.round);
        let is_worth_reading = match module_at(&mut self.modules, address) {
            Some(module) => !module.confirm(round),
            None if frame.is_return_address() => {
                self.last_vain_reading.is_none_or(|last| last.elapsed() > PAUSE_AFTER_VAIN_READING)
            }
            None => true,
        };
        if is_worth_reading && self.round_of_last_reading != round {
            self.read_mappings();
        }

        let Module { mapping, loaded, .. } = module_at(&mut self.modules, address)?;
        let Loaded { image, names, .. } = loaded.get_or_insert_with(|| {
            let (image, is_program) = (Image::of(mapping), mapping.is_program());
            image.as_ref().inspect(|image| self.tables.add_module(image.for_unwinding(mapping)));
            if is_program && image.as_ref().is_some_and(|image| image.symbols.is_stripped) {
                self.stripped_program = mapping.name().map(|name| stripped_hint(&name));
            }
            // The C library is in nearly every stack, and stays for as long as this code does.
            let is_lasting = is_program || mapping.addresses.contains(&(libc::getpid as *const () as u64));
            Loaded { image, needs_confirming: !is_lasting && mapping.is_confirmed(), names: HashMap::default() }
        });
        // Code that is made at run time has no end of addresses, and only one name.
        let key = if image.is_some() { address } else { 0 };
        Some(Arc::clone(names.entry(key).or_insert_with(|| function_name(mapping, image.as_ref(), address).into())))
    }

    fn read_mappings(&mut self) {
        self.round_of_last_reading = self.round;
        self.last_vain_reading = Some(Instant::now());
        for mapping in Mapping::all() {
            let first = self.modules.partition_point(|old| old.mapping.addresses.end <= mapping.addresses.start);
            let end = self.modules.partition_point(|old| old.mapping.addresses.start < mapping.addresses.end);
            if let Some(known) = self.modules.get_mut(first).filter(|known| known.mapping.is_same_as(&mapping)) {
                known.mapping = mapping;
                continue;
            }
            let new = Module { mapping, loaded: None, last_confirmed_round: self.round };
            self.modules
                .splice(first..end, [new])
                .for_each(|old| self.tables.remove_module(old.mapping.addresses.start));
            self.last_vain_reading = None;
        }
    }
}

impl Module {
    /// Once in a round, asks whether another library may have taken this one's place.
    fn confirm(&mut self, round: u64) -> bool {
        std::mem::replace(&mut self.last_confirmed_round, round) == round
            || self.loaded.as_ref().is_some_and(|loaded| !loaded.needs_confirming)
            || self.mapping.is_confirmed()
    }
}

fn module_at(modules: &mut [Module], address: u64) -> Option<&mut Module> {
    let index = modules.partition_point(|module| module.mapping.addresses.end <= address);
    modules.get_mut(index).filter(|module| module.mapping.addresses.contains(&address))
}

/// A function without a symbol goes by its module and the offset of its start.
fn function_name(mapping: &Mapping, image: Option<&Image>, address: u64) -> String {
    let module = mapping.name().unwrap_or_else(|| "(generated code)".into());
    let Some(image) = image else { return module };
    let address = address.wrapping_sub(image.bias);
    match image.symbols.function_at(address) {
        Some(name) => format!("{name:.MAX_NAME_CHARS$}"),
        None if mapping.is_vdso() => module,
        None => format!("{module}{OFFSET_MARK}{:x}", image.function_start(address).unwrap_or(address)),
    }
}

fn stripped_hint(program: &str) -> String {
    format!(
        "{program} is stripped, so its functions have offsets in place of names. Keep its symbols, with \
         `strip = \"debuginfo\"` in Cargo's profile, or give an offset to `addr2line -fCe` with an unstripped copy."
    )
}

impl fmt::Debug for Unwinder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unwinder").field("modules", &self.modules.len()).finish_non_exhaustive()
    }
}
