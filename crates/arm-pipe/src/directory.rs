//! The counter directory's packet. An entry of a table counts from that table's
//! start, and an offset in a record from that record's.

use std::cell::Cell;
use std::collections::HashMap;

use tracewright_counters::{CounterClass, CounterInfo, CounterSet, Device, Directory, Interpolation};

use crate::EncodeError;
use crate::bytes::{Reader, Writer};
use crate::error::Problem;

/// How much larger than its packet a decoded directory may be. Each counter gets a copy of its category's name.
const MAX_GROWTH: usize = 16;

pub(crate) fn write(directory: &Directory, writer: &mut Writer<'_>) -> Result<(), EncodeError> {
    let Directory { devices, counter_sets, categories, counters, .. } = directory;
    let mut members: HashMap<_, _> = categories.iter().map(|name| (name, Vec::new())).collect();
    for counter in counters {
        let unlisted = || EncodeError::UnlistedCategory(counter.category.clone());
        members.get_mut(&counter.category).ok_or_else(unlisted)?.push(counter);
    }

    let (body, counts) = (writer.position(), [devices.len(), counter_sets.len(), categories.len()]);
    for count in counts {
        writer.count(count)?;
        writer.reserve(1);
    }
    let tables = [0, 1, 2].map(|index| {
        writer.point_here(body + 8 * index + 4, body);
        writer.reserve(counts[index])
    });
    write_records(writer, tables[0], devices, |writer, device| {
        write_named(writer, device.uid, device.cores, &device.name)
    })?;
    write_records(writer, tables[1], counter_sets, |writer, set| write_named(writer, set.uid, set.count, &set.name))?;
    write_records(writer, tables[2], categories, |writer, name| {
        write_category(writer, name, &members.remove(name).unwrap_or_default())
    })
}

fn write_records<'a, T>(
    writer: &mut Writer<'_>,
    table: usize,
    records: &'a [T],
    mut write: impl FnMut(&mut Writer<'_>, &'a T) -> Result<(), EncodeError>,
) -> Result<(), EncodeError> {
    records.iter().enumerate().try_for_each(|(index, record)| {
        writer.point_here(table + 4 * index, table);
        write(writer, record)
    })
}

fn write_named(writer: &mut Writer<'_>, uid: u16, number: u16, name: &str) -> Result<(), EncodeError> {
    let record = writer.position();
    writer.halves(uid, number);
    let offset = writer.reserve(1);
    writer.point_here(offset, record);
    writer.string(name)
}

fn write_category(writer: &mut Writer<'_>, name: &str, counters: &[&CounterInfo]) -> Result<(), EncodeError> {
    let record = writer.position();
    writer.count(counters.len())?;
    let offsets = writer.reserve(2);
    writer.point_here(offsets, record);
    let table = writer.reserve(counters.len());
    writer.point_here(offsets + 4, record);
    writer.string(name)?;
    write_records(writer, table, counters, |writer, counter| write_counter(writer, counter))
}

fn write_counter(writer: &mut Writer<'_>, counter: &CounterInfo) -> Result<(), EncodeError> {
    let record = writer.position();
    writer.halves(counter.max_uid, counter.uid);
    writer.halves(counter.device.unwrap_or(0), counter.counter_set.unwrap_or(0));
    writer.halves(
        (counter.class == CounterClass::Absolute).into(),
        (counter.interpolation == Interpolation::Step).into(),
    );
    writer.u64(counter.multiplier.to_bits());
    let offsets = writer.reserve(3);
    for (index, text) in [&counter.name, &counter.description].into_iter().chain(&counter.units).enumerate() {
        writer.point_here(offsets + 4 * index, record);
        writer.string(text)?;
    }
    Ok(())
}

/// Offsets may all lead to one long record, which would turn a small packet into gigabytes.
struct Allowance(Cell<usize>);

impl Allowance {
    fn spend(&self, bytes: usize) -> Result<(), Problem> {
        self.0.set(self.0.get().checked_sub(bytes).ok_or("its records overlap")?);
        Ok(())
    }

    fn string(&self, record: Reader<'_>, offset: u32) -> Result<String, Problem> {
        let mut string = record.at(offset)?;
        let (before, text) = (string.rest.len(), string.string()?);
        self.spend(before - string.rest.len()).map(|()| text)
    }

    /// Reads a count and a table's offset from `head`, and then each record.
    fn records<T>(
        &self,
        base: Reader<'_>,
        head: &mut Reader<'_>,
        mut read: impl FnMut(Reader<'_>) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let (count, offset) = (head.halves()?.0, head.u32()?);
        let record = |index: u16| {
            let table = base.at(offset)?;
            self.spend(size_of::<T>())?;
            read(table.at(table.at(4 * u32::from(index))?.u32()?)?)
        };
        (0..count).map(record).collect()
    }
}

pub(crate) fn read(body: Reader<'_>) -> Result<Directory, Problem> {
    let (allowance, mut head) = (Allowance(Cell::new(MAX_GROWTH * body.rest.len())), body);
    let named = |record: Reader<'_>| {
        let mut fields = record;
        Ok((fields.halves()?, allowance.string(record, fields.u32()?)?))
    };
    let device = |record: Reader<'_>| named(record).map(|((uid, cores), name)| Device { uid, name, cores });
    let set = |record: Reader<'_>| named(record).map(|((uid, count), name)| CounterSet { uid, name, count });
    let mut directory = Directory::default();
    let category = |record: Reader<'_>| {
        let (name, mut fields) = (allowance.string(record, record.at(8)?.u32()?)?, record);
        directory
            .counters
            .extend(allowance.records(record, &mut fields, |record| read_counter(record, &name, &allowance))?);
        Ok(name)
    };
    directory.devices = allowance.records(body, &mut head, device)?;
    directory.counter_sets = allowance.records(body, &mut head, set)?;
    directory.categories = allowance.records(body, &mut head, category)?;
    Ok(directory)
}

fn read_counter(record: Reader<'_>, category: &str, allowance: &Allowance) -> Result<CounterInfo, Problem> {
    let mut fields = record;
    let ((max_uid, uid), (device, set), (class, interpolation)) =
        (fields.halves()?, fields.halves()?, fields.halves()?);
    let multiplier = f64::from_bits(fields.u64()?);
    let (name, description, units) = (fields.u32()?, fields.u32()?, fields.u32()?);
    allowance.spend(category.len())?;
    let mut info = CounterInfo::new(category, allowance.string(record, name)?, allowance.string(record, description)?);
    (info.uid, info.max_uid, info.multiplier) = (uid, max_uid, multiplier);
    info.units = (units != 0).then(|| allowance.string(record, units)).transpose()?;
    info.class = *[CounterClass::Delta, CounterClass::Absolute].get(usize::from(class)).ok_or("a class is unknown")?;
    info.interpolation = *[Interpolation::Linear, Interpolation::Step]
        .get(usize::from(interpolation))
        .ok_or("an interpolation is unknown")?;
    (info.device, info.counter_set) = ((device != 0).then_some(device), (set != 0).then_some(set));
    Ok(info)
}
