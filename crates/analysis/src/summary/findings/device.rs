//! The finding about the device that did the most.

use crate::finding::{Finding, Topic, name};
use crate::summary::DeviceSummary;
use crate::text::{percent, time};

/// A part of a device's window is worth a mention from this share.
const NOTABLE_SHARE: f64 = 0.1;

pub(super) fn finding(leader: &DeviceSummary, all: &[DeviceSummary]) -> Finding {
    let (busy, window) = (percent(leader.share(leader.busy_ps)), time(leader.window_ps));
    let bound = if leader.lacks_kernels { "at least " } else { "" };
    let mut text = format!("{} was busy for {bound}{busy} of {window}", name(&leader.name));
    let is_notable = |picos: u128| leader.share(picos) >= NOTABLE_SHARE;
    // A kernel that is missing may have filled any gap.
    let is_real_gap = |picos: u128| is_notable(picos) && !leader.lacks_kernels;
    match leader.waiting_for_host_ps {
        Some(picos) if is_real_gap(picos) => {
            text += &format!(", and waited for the host for {}.", percent(leader.share(picos)))
        }
        _ => text += ".",
    }
    if is_notable(leader.collective_ps) {
        let hidden = percent(leader.hidden_collective_ps as f64 / leader.collective_ps as f64);
        text += &format!(" Collectives took {}, and it computed during {hidden} of that.", time(leader.collective_ps));
    }
    if is_notable(leader.copy_ps) {
        text += &format!(" Copies took {}.", time(leader.copy_ps));
    }
    if let Some(gap) = leader.gaps.first()
        && let Some(span) = gap.host_spans.first()
        && is_real_gap(gap.duration_ps)
        && 2 * span.overlap_ps > gap.duration_ps
    {
        let (lasted, span) = (time(gap.duration_ps), name(span.path.readable_label()));
        text += &format!(" For most of its longest gap, of {lasted}, the host was in {span}.");
    }
    let others: Vec<_> = all.iter().filter(|other| other.name != leader.name).collect();
    let busy_ps = || others.iter().map(|other| other.busy_ps);
    match (&others[..], busy_ps().min().map(time).zip(busy_ps().max().map(time))) {
        (_, None) => {}
        ([other], Some((busy, _))) => {
            text += &format!(" The other device, {}, was busy for {busy}.", name(&other.name))
        }
        (_, Some((least, most))) => {
            let range = if least == most { most } else { format!("{least} to {most}") };
            text += &format!(" The {} other devices were each busy for {range}.", others.len());
        }
    }
    Finding::new(Topic::Device, text)
}
