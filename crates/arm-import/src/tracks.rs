//! Counters' values, as tracks.

use std::collections::BTreeMap;

use tracewright_arm_pipe::{CounterCapture, CounterClass, CounterInfo, Directory};
use tracewright_xplane::SpaceBuilder;

#[derive(Debug, Default)]
pub(crate) struct Tracks {
    /// The latest directory's counters, by first uid.
    described: BTreeMap<u16, CounterInfo>,
    by_uid: BTreeMap<u16, CounterReadings>,
    /// The tracks whose uids have passed to other counters.
    retired: Vec<(u16, CounterReadings)>,
}

#[derive(Debug, Default)]
struct CounterReadings {
    /// `None` until a directory describes it.
    style: Option<Style>,
    samples: Vec<(u64, u32)>,
}

#[derive(Debug)]
struct Style {
    name: String,
    units: String,
    is_total: bool,
    multiplier: f64,
}

impl Tracks {
    pub(crate) fn describe(&mut self, directory: Directory) {
        self.described = directory.counters.into_iter().map(|info| (info.uid, info)).collect();
        for info in self.described.values_mut() {
            for text in [&mut info.category, &mut info.name].into_iter().chain(&mut info.units) {
                crate::shorten(text);
            }
        }
        for (&uid, track) in &mut self.by_uid {
            let Some(style) = style_of(&self.described, uid) else { continue };
            if !track.samples.is_empty() && track.style.as_ref().is_some_and(|old| old.name != style.name) {
                self.retired.push((uid, std::mem::take(track)));
            }
            track.style = Some(style);
        }
    }

    pub(crate) fn add(&mut self, capture: CounterCapture) {
        for (uid, value) in capture.values {
            let new = || CounterReadings { style: style_of(&self.described, uid), samples: Vec::new() };
            self.by_uid.entry(uid).or_insert_with(new).samples.push((capture.time_ns, value));
        }
    }

    pub(crate) fn earliest_ns(&self) -> Option<u64> {
        let tracks = self.retired.iter().map(|(_, track)| track).chain(self.by_uid.values());
        tracks.flat_map(|track| &track.samples).map(|&(time_ns, _)| time_ns).min()
    }

    /// `origin` is no later than any sample.
    pub(crate) fn write(self, origin: u64, data: &mut SpaceBuilder) {
        let mut undescribed = 0;
        for (uid, CounterReadings { style, mut samples }) in self.retired.into_iter().chain(self.by_uid) {
            undescribed += u64::from(style.is_none());
            let raw =
                || Style { name: format!("counter {uid}"), units: String::new(), is_total: false, multiplier: 1.0 };
            let (Style { name, units, is_total, multiplier }, mut shown) = (style.unwrap_or_else(raw), 0.0);
            samples.sort_by_key(|&(time_ns, _)| time_ns);
            for (time_ns, value) in samples {
                shown = f64::from(value) + if is_total { shown } else { 0.0 };
                data.host_plane().add_sample(&name, time_ns - origin, &units, shown * multiplier);
            }
        }
        if undescribed > 0 {
            data.add_warning(format!(
                "Counters that no directory describes: {undescribed}. They show their raw values."
            ));
        }
    }
}

/// Arm NN lets counters' uids overlap. The one that starts nearest is taken.
fn style_of(described: &BTreeMap<u16, CounterInfo>, uid: u16) -> Option<Style> {
    let (_, info) = described.range(..=uid).rev().find(|(_, info)| info.uids().contains(&uid))?;
    let units = info.units.clone().unwrap_or_default();
    Some(Style {
        name: info.track_name(uid),
        units,
        is_total: info.class == CounterClass::Delta,
        multiplier: info.multiplier,
    })
}
