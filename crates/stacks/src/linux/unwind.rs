//! Turns a copy of a stack into the names of its functions. A file is read when a sample first leads into it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use framehop::{CacheNative, FrameAddress, MayAllocateDuringUnwind, UnwindRegsNative, Unwinder as _, UnwinderNative};
use tracewright_record::internal::{CUT_STACK, MAX_STACK_DEPTH, MODULE_MARK, OFFSET_MARK};

use super::elf::Image;
use super::loader::{self, Counts, Loader};
use super::maps::Mapping;
use super::registers::Registers;
use super::section::Section;
use super::slots::Taken;
use super::{blocked, stack};

const MAX_NAME_CHARS: usize = 400;
/// Stands for a function in a library that another may have replaced since the sample.
const UNLOADED: &str = "(unloaded library)";
/// The frame pointer of a blocked thread is looked for in so many words of its stack.
const MAX_FRAME_WORDS: u64 = 512;
/// A frame without tables can lead to an address that is no code. So after a reading of the mappings that brought
/// nothing new, a caller's address does not bring about another for this long.
const PAUSE_AFTER_VAIN_READING: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Unwinder {
    tables: UnwinderNative<Section, MayAllocateDuringUnwind>,
    cache: CacheNative<MayAllocateDuringUnwind>,
    /// In order of address. One that has been unloaded stays for another round, for the samples that wait.
    modules: Vec<Module>,
    loader: Loader,
    /// The loader's counts from just before the mappings were last read.
    counts_at_reading: Counts,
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
    /// The round in which it was found to be gone.
    gone_in_round: Option<u64>,
}

struct Loaded {
    image: Option<Image>,
    /// By address.
    names: HashMap<u64, Arc<str>>,
}

impl Unwinder {
    /// Call this before the first sample is taken, and then whenever samples have been claimed.
    pub(super) fn begin_round(&mut self) {
        self.round += 1;
        self.loader.begin_round();
        let round = self.round;
        for module in self.modules.extract_if(.., |module| module.gone_in_round.is_some_and(|gone| gone + 1 < round)) {
            self.tables.remove_module(module.mapping.addresses.start);
        }
        if self.loader.look() != self.counts_at_reading {
            self.read_mappings();
        }
    }

    /// A hint for the reader, if a sample has led into the program's own file and that has no symbols.
    pub(super) fn stripped_program(&self) -> Option<&str> {
        self.stripped_program.as_deref()
    }

    /// Outermost first.
    pub(super) fn functions(&mut self, taken: &Taken, stack: &[AtomicU64]) -> &[Arc<str>] {
        let registers = taken.registers;
        let first = stack::first_address(registers) as u64;
        let mut read = |address: u64| {
            let index = address.checked_sub(first).filter(|offset| offset % 8 == 0).ok_or(())? / 8;
            stack.get(index as usize).map(|word| word.load(Relaxed)).ok_or(())
        };
        let (mut frame, mut registers) =
            (FrameAddress::InstructionPointer(registers.instruction), registers.for_unwinding());
        self.functions.clear();
        let is_whole = loop {
            let name = self.name_at(frame);
            if self.may_be_anothers(frame.address_for_lookup(), taken) {
                self.functions.push(UNLOADED.into());
                break false;
            }
            let Some(name) = name else { break false };
            self.functions.push(name);
            let before = registers;
            let mut caller = self.tables.unwind_frame(frame, &mut registers, &mut self.cache, &mut read);
            if taken.periods == 0 && Registers::frame_of(&before) == 0 && !matches!(caller, Ok(Some(_))) {
                registers = before;
                self.find_frame_pointer(frame, &mut registers, &mut read);
                caller = self.tables.unwind_frame(frame, &mut registers, &mut self.cache, &mut read);
            }
            match caller {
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

    /// A frame pointer points to the word below a return address. The function's own locals may hold old ones, so the
    /// search starts beyond those where that is known.
    fn find_frame_pointer(
        &mut self,
        frame: FrameAddress,
        registers: &mut UnwindRegsNative,
        read: &mut impl FnMut(u64) -> Result<u64, ()>,
    ) {
        let address = frame.address_for_lookup();
        let image = module_at(&mut self.modules, address).and_then(|module| module.loaded.as_ref()?.image.as_ref());
        let start = image
            .and_then(|image| Some(image.function_start(address.wrapping_sub(image.bias))?.wrapping_add(image.bias)));
        let lowest = registers.sp() + start.map_or(0, blocked::frame_offset);
        let is_below_code =
            |&word: &u64| read(word + 8).is_ok_and(|caller| module_at(&mut self.modules, caller).is_some());
        if let Some(found) = (0..MAX_FRAME_WORDS).map(|index| lowest + 8 * index).find(is_below_code) {
            Registers::set_frame(registers, found);
        }
    }

    /// Whether the code at this address may have been another library's when the sample was taken.
    fn may_be_anothers(&mut self, address: u64, taken: &Taken) -> bool {
        let is_vouched_for = |module: &mut Module| {
            module.mapping.addresses.contains(&taken.registers.instruction)
                && module.fingerprint() == Some(taken.fingerprint)
        };
        self.loader.is_in_doubt(address, taken.stamp)
            && !module_at(&mut self.modules, address).is_some_and(is_vouched_for)
    }

    /// `None` if no code is known there.
    fn name_at(&mut self, frame: FrameAddress) -> Option<Arc<str>> {
        let (address, round) = (frame.address_for_lookup(), self.round);
        let is_worth_reading = match module_at(&mut self.modules, address) {
            Some(_) => false,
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
            if let Some(image) = &image {
                self.tables.add_module(image.for_unwinding(mapping));
            }
            if is_program && image.as_ref().is_some_and(|image| image.symbols.is_stripped) {
                self.stripped_program = mapping.name().map(|name| stripped_hint(&name));
            }
            Loaded { image, names: HashMap::default() }
        });
        // Code that is made at run time has no end of addresses, and only one name.
        let key = if image.is_some() { address } else { 0 };
        Some(Arc::clone(names.entry(key).or_insert_with(|| function_name(mapping, image.as_ref(), address).into())))
    }

    fn read_mappings(&mut self) {
        self.round_of_last_reading = self.round;
        self.last_vain_reading = Some(Instant::now());
        self.counts_at_reading = self.loader.look();
        for module in &mut self.modules {
            module.gone_in_round.get_or_insert(self.round);
        }
        for mapping in Mapping::all() {
            let first = self.modules.partition_point(|old| old.mapping.addresses.end <= mapping.addresses.start);
            let end = self.modules.partition_point(|old| old.mapping.addresses.start < mapping.addresses.end);
            if let Some(known) = self.modules.get_mut(first).filter(|known| known.mapping.is_same_as(&mapping)) {
                (known.mapping, known.gone_in_round) = (mapping, None);
                continue;
            }
            for old in self.modules.splice(first..end, [Module { mapping, loaded: None, gone_in_round: None }]) {
                self.tables.remove_module(old.mapping.addresses.start);
            }
            self.last_vain_reading = None;
        }
        self.loader.look();
        // A library that was rebuilt in place and loaded again has its old name, inode and addresses.
        for object in std::mem::take(&mut self.loader.newcomers) {
            let fingerprint = loader::fingerprint_at(object.start);
            for module in self.modules.iter_mut().filter(|module| object.contains(&module.mapping.addresses.start)) {
                if module.fingerprint().is_some_and(|known| known != fingerprint) {
                    self.tables.remove_module(module.mapping.addresses.start);
                    module.loaded = None;
                }
            }
        }
    }
}

impl Module {
    fn fingerprint(&self) -> Option<u64> {
        Some(self.loaded.as_ref()?.image.as_ref()?.fingerprint)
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
        Some(name) => format!("{name:.MAX_NAME_CHARS$}{MODULE_MARK}{module}"),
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
