//! An event's arguments, with the keys and types that XProf and our analyses look for.

use tracewright_record::internal::keys::{
    COPY_DETAILS, CORRELATION, FILL_DETAILS, GROUP, INFERENCE_STEP, IS_STEP, KERNEL_DETAILS, OPEN_BEFORE_START,
    PRODUCED_AFTER, REQUEST_IDS, STEP_NUMBER, USAGE, is_programs,
};
use tracewright_xplane::Value;

use crate::category::Category;
use crate::event::TraceEvent;
use crate::json::{Json, Kind};

/// XProf's name for each part of a kernel's details, and Kineto's.
const KERNEL_PARTS: [(&str, &str); 5] = [
    ("regs", "registers per thread"),
    ("static_shared", "shared memory"),
    ("grid", "grid"),
    ("block", "block"),
    ("occ_pct", "est. achieved occupancy %"),
];

/// Only a host's span can be a step. A device's line may repeat its name.
#[inline]
pub(crate) fn visit(event: &TraceEvent<'_>, category: Category, is_host: bool, mut each: impl FnMut(&str, &Value<'_>)) {
    for &(key, value) in &event.arguments {
        if key.bytes == b"correlation" && (category == Category::Launch || category.is_device_work()) {
            // Work that has no launch gets the id 0.
            if let Ok(id @ 1..) = value.as_id().text().parse() {
                each(CORRELATION, &Value::Uint(id));
            }
        } else if !(category.is_kinetos() && is_bookkeeping(key.bytes)) {
            let key = key.text();
            let key = first_of_repeats(&key, event);
            if let Some(value) = typed(key, value) {
                each(key, &value);
            }
        }
    }
    let size = || Value::from(event.argument("bytes").map_or(String::new(), |bytes| format!("size:{}", bytes.text())));
    match category {
        Category::Kernel => each(KERNEL_DETAILS, &kernel_details(event).into()),
        Category::Copy => each(COPY_DETAILS, &size()),
        Category::Fill => each(FILL_DETAILS, &size()),
        _ if !is_host => {}
        Category::Onnx if event.name.bytes == b"model_run" => each(IS_STEP, &Value::Int(INFERENCE_STEP)),
        _ => {
            if let Some(number) = step_number(event) {
                each(IS_STEP, &Value::Int(INFERENCE_STEP));
                each(STEP_NUMBER, &Value::Int(number));
            }
        }
    }
}

/// Kineto's own indices, and what an event's plane and line already say. They would pass for amounts of work.
#[inline]
fn is_bookkeeping(key: &[u8]) -> bool {
    matches!(
        key,
        b"External id"
            | b"external id"
            | b"external ts"
            | b"Ev Idx"
            | b"Record function id"
            | b"Sequence number"
            | b"Fwd thread id"
            | b"Python id"
            | b"Python parent id"
            | b"Python module id"
            | b"Trace name"
            | b"Trace iteration"
            | b"cbid"
            | b"cid"
            | b"queued"
            | b"context"
            | b"Device"
            | b"device"
            | b"stream"
    )
}

/// Our own traces call a key that repeats `key (2)`.
#[inline]
fn first_of_repeats<'k>(key: &'k str, event: &TraceEvent<'_>) -> &'k str {
    let parts = key.strip_suffix(')').and_then(|key| key.rsplit_once(" ("));
    let is_ours = || !event.category.is_present();
    parts.filter(|(_, count)| is_ours() && count.parse::<u32>().is_ok()).map_or(key, |(first, _)| first)
}

/// `None` for `null`. Arrays and objects, such as shapes, are kept as text.
#[inline]
fn typed<'a>(key: &str, value: Json<'a>) -> Option<Value<'a>> {
    let id = value.as_id();
    let is_id = || {
        !is_programs(key) || REQUEST_IDS.contains(&key) || key.ends_with("_id") || matches!(key, "correlation" | "flow")
    };
    let text = if id.bytes.len() < value.bytes.len() && is_id() { id.text() } else { value.text() };
    // XProf's own JSON has every number in quotes.
    if value.kind != Kind::Word && !matches!(key, CORRELATION | GROUP | STEP_NUMBER) {
        return Some(Value::Text(text));
    }
    let is_unsigned =
        || matches!(key, CORRELATION | PRODUCED_AFTER | OPEN_BEFORE_START | "flow") || USAGE.contains(&key);
    Some(match (text.parse::<i64>(), &*text) {
        (Ok(number @ 0..), _) if is_unsigned() => Value::Uint(number as u64),
        (Ok(number), _) => Value::Int(number),
        (_, "null") => return None,
        (_, "true" | "false") => (text == "true").into(),
        _ => text.parse().map(Value::Uint).or_else(|_| text.parse().map(Value::Float)).unwrap_or(Value::Text(text)),
    })
}

fn step_number(event: &TraceEvent<'_>) -> Option<i64> {
    let digits = event.name.bytes.strip_prefix(b"ProfilerStep#")?;
    if event.argument(IS_STEP).is_some() {
        return None;
    }
    str::from_utf8(digits).ok()?.parse().ok()
}

/// Such as `regs:32 static_shared:0 grid:4,1,1 block:128,1,1 occ_pct:50`.
fn kernel_details(event: &TraceEvent<'_>) -> String {
    let mut details = String::with_capacity(96);
    for (part, value) in KERNEL_PARTS.iter().filter_map(|&(part, key)| Some((part, event.argument(key)?))) {
        details.extend([if details.is_empty() { "" } else { " " }, part, ":"]);
        let figures = value.bytes.iter().filter(|&&byte| byte.is_ascii_digit() || matches!(byte, b',' | b'.'));
        details.extend(figures.map(|&byte| char::from(byte)));
    }
    details
}
