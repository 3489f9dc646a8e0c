//! 64-bit values as the wire's 32-bit ones.

use std::collections::HashMap;

use tracewright_arm_pipe::{CounterCapture, USUAL_PACKET_BYTES};
use tracewright_counters::{CounterClass, Sampler};

/// After the header and the time, a value takes 6 bytes.
const VALUES_IN_A_PACKET: usize = (USUAL_PACKET_BYTES - 16) / 6;
/// A round can thus carry a change of 2⁴⁰. What is left goes in the next.
const MAX_INSTALMENTS: u64 = 256;

pub(crate) struct Meter {
    sampler: Sampler,
    /// Changes that have been read and not sent. The wire has no sign, so a fall waits for the next rises.
    owed: HashMap<u16, i64>,
}

impl Meter {
    pub(crate) fn new(sampler: Sampler) -> Self {
        Self { sampler, owed: HashMap::new() }
    }

    /// A level is sent as it is, within the wire's range. A change that is too large is sent in instalments.
    pub(crate) fn read(&mut self, time_ns: u64, uids: &[u16]) -> Vec<CounterCapture> {
        let mut values = Vec::new();
        for &uid in uids {
            let Ok(reading) = self.sampler.read(uid) else { continue };
            if reading.is_first {
                self.owed.remove(&uid);
            }
            let value = match reading.counter.info().class {
                CounterClass::Absolute => narrow(reading.value),
                CounterClass::Delta => {
                    let owed = self.owed.entry(uid).or_default();
                    *owed = owed.saturating_add(reading.delta);
                    pay(owed)
                }
            };
            values.push((uid, value));
        }
        let mut captures = Vec::new();
        for instalment in 0..MAX_INSTALMENTS {
            if instalment > 0 {
                let next = |(uid, _)| self.owed.get_mut(&uid).filter(|owed| **owed > 0).map(|owed| (uid, pay(owed)));
                values = values.into_iter().filter_map(next).collect();
            }
            if values.is_empty() {
                break;
            }
            let time_ns = time_ns.saturating_add(instalment);
            captures.extend(
                values.chunks(VALUES_IN_A_PACKET).map(|values| CounterCapture { time_ns, values: values.into() }),
            );
        }
        captures
    }
}

fn narrow(value: i64) -> u32 {
    value.clamp(0, u32::MAX.into()) as u32
}

fn pay(owed: &mut i64) -> u32 {
    let paid = narrow(*owed);
    *owed -= i64::from(paid);
    paid
}

#[cfg(test)]
mod tests {
    use tracewright_counters::{CounterRegistry, CounterSpec};

    use super::*;

    #[test]
    fn changes_add_up_on_the_wire_and_levels_saturate() {
        let registry = CounterRegistry::new();
        registry.register_category("c").unwrap();
        let total = registry.register_counter(CounterSpec::delta("c", "total", "d").uid(0)).unwrap();
        let level = registry.register_counter(CounterSpec::absolute("c", "level", "d").uid(1)).unwrap();
        let mut meter = Meter::new(registry.sampler());
        let mut round = || meter.read(0, &[0, 1, 9]).into_iter().flat_map(|capture| capture.values).collect::<Vec<_>>();

        total.add((1 << 32) + 4);
        level.set(1 << 32);
        assert_eq!(round(), [(0, u32::MAX), (1, u32::MAX), (0, 5)]);
        total.subtract(3);
        level.set(7);
        assert_eq!(round(), [(0, 0), (1, 7)]);
        total.add(10);
        assert_eq!(round(), [(0, 7), (1, 7)]);

        total.add(3 << 39);
        let sent = [round(), round()].concat().into_iter().filter(|&(uid, _)| uid == 0);
        assert_eq!(sent.map(|(_, value)| u64::from(value)).sum::<u64>(), 3 << 39);
    }
}
