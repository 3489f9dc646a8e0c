//! Facts about a whole plane, by name.

use crate::proto::x_stat::Value;
use crate::proto::{XPlane, XStat, XStatMetadata};

pub(crate) fn get<'a>(tables: &'a XPlane, name: &str) -> Option<&'a Value> {
    let is_named = |stat: &&XStat| tables.stat_metadata.get(&stat.metadata_id).is_some_and(|known| known.name == name);
    tables.stats.iter().find(is_named)?.value.as_ref()
}

pub(crate) fn set(tables: &mut XPlane, name: &str, value: Value) {
    let known = tables.stat_metadata.iter().find(|(_, metadata)| metadata.name == name).map(|(&id, _)| id);
    let id = known.or_else(|| (1..).find(|id| !tables.stat_metadata.contains_key(id))).unwrap_or_default();
    tables.stat_metadata.insert(id, XStatMetadata { id, name: name.into(), ..XStatMetadata::default() });
    tables.stats.retain(|stat| stat.metadata_id != id);
    tables.stats.push(XStat { metadata_id: id, value: Some(value) });
}
