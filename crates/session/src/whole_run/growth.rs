//! Which path of a slow request grew most, for a list of incidents that cannot keep each of them whole.

use std::cmp::Reverse;

use tracewright_record::internal::prefix;

use super::trails::Trails;
use super::walk::Walk;

const MAX_NAMES: usize = 16;
const MAX_NAME_BYTES: usize = 200;

/// The path's last names, and how much its self time exceeds that in the typical requests.
pub(super) fn grown_path(request: usize, trails: &Trails, walk: &Walk<'_>) -> (Vec<String>, u64) {
    let typical_ns = |path: u32| {
        let of_peer = |&peer: &usize| walk.work[peer].self_ns.get(&path).copied().unwrap_or(0).max(0);
        let mut times: Vec<_> = trails.typical(request).iter().map(of_peer).collect();
        times.sort_unstable();
        times.get(times.len().saturating_sub(1) / 2).copied().unwrap_or(0)
    };
    let excesses =
        walk.work[request].self_ns.iter().map(|(&path, &nanos)| ((nanos - typical_ns(path)).max(0), Reverse(path)));
    let is_linked = |&(_, Reverse(path)): &(i64, Reverse<u32>)| walk.paths.upwards(path).any(|node| node.qualifier);
    let (linked, inside): (Vec<_>, Vec<_>) = excesses.partition(is_linked);
    // As in `slowest`, a wait is passed over for the work that it waited for, if that explains half of it.
    let (all_linked, most_inside) = (linked.iter().map(|(nanos, _)| nanos).sum::<i64>(), inside.iter().max());
    let blames_linked = all_linked > 0 && most_inside.is_none_or(|(nanos, _)| all_linked >= nanos / 2);
    let Some(&(nanos, Reverse(path))) = (if blames_linked { linked.iter().max() } else { most_inside }) else {
        return (Vec::new(), 0);
    };
    let names = walk.paths.spelled(path);
    let last_names = names[names.len().saturating_sub(MAX_NAMES)..].iter();
    (last_names.map(|name| prefix(name, MAX_NAME_BYTES).into()).collect(), nanos as u64)
}
