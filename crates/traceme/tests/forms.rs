//! Each way to record, and what comes back.

#![cfg(not(tracewright_loom))]

mod common;

use std::cell::Cell;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use common::{on_thread, record, seen, texts, turn};
use tracewright_annotation_stack as annotations;
use tracewright_traceme::recording::Recording;
use tracewright_traceme::{
    Activity, AnnotatedTraceMe, TraceMe, TracePolls, activity, annotated_trace_me, instant, is_active, step, trace_me,
};

fn never<T>() -> T {
    panic!("evaluated")
}

#[test]
fn arguments_keep_their_types() {
    let _turn = turn();
    let owned = String::from("7");
    let events = record(|| {
        let _span = trace_me!(
            "op",
            i = -1,
            u = 2_usize,
            f = 0.5_f32,
            b = true,
            text = owned,
            r#type = format_args!("{:?}", [1])
        );
        let _step = step!("infer", 3_u64, batch = 8);
        let _named = step!(name: &owned, 4_usize);
    });
    assert_eq!(
        events.iter().map(|event| event.split(" thread_cpu_ns=").next().unwrap()).collect::<Vec<_>>(),
        [
            r#"op i=Int(-1) u=Uint(2) f=Float(0.5) b=Int(1) text=Text("7") type=Text("[1]")"#,
            "infer _r=Int(-1) step_num=Int(3) batch=Int(8)",
            "7 _r=Int(-1) step_num=Int(4)"
        ]
    );
}

#[test]
fn shapes_and_pointers_are_arguments() {
    let _turn = turn();
    let (dims, name) = (vec![8, 128], std::sync::Arc::<str>::from("q"));
    let events =
        record(|| instant!("op", list = dims, slice = dims[1..], array = [true], shared = name, boxed = Box::new(1)));
    assert_eq!(
        events,
        [r#"op list=Text("[8, 128]") slice=Text("[128]") array=Text("[true]") shared=Text("q") boxed=Int(1)"#]
    );
}

#[test]
fn lists_of_integers_read_as_their_debug_text() {
    fn check<T: std::fmt::Debug + Copy>(items: &[T]) {
        // These lengths fit any chunk, need a new one, need one of their own, and are past the limit on integers.
        for len in [0, 1, items.len(), 100, 10_000, 70_000] {
            let list: Vec<T> = items.iter().copied().cycle().take(len).collect();
            let shared = std::sync::Arc::<[T]>::from(&*list);
            let events = record(|| trace_me!("op", a = list, b = &&list[..], c = shared).append("d", || &list));
            let text = format!("Text(\"{list:?}\")");
            assert!(events == [format!("op a={text} b={text} c={text} d={text}")], "{len} of {items:?}");
        }
    }
    macro_rules! check_each {
        ($($type:ty),+) => {$(
            check::<$type>(&[0, 1, 127]);
            check(&[<$type>::MIN, <$type>::MAX, (0 as $type).wrapping_sub(1), 0]);
        )+};
    }
    let _turn = turn();
    check_each!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);
    check(&[0.5_f32, -1.0]);
    check(&[&1, &2]);
    check(&[std::num::Wrapping(1_u64)]);
    check(&[[1_u32, 2]]);
}

#[test]
fn a_values_type_may_be_inferred_after_its_span() {
    let _turn = turn();
    let events = record(|| {
        let (count, mut dims) = ("3".parse().unwrap(), Vec::new());
        instant!("op", count = count, dims = dims);
        dims.push(usize::pow(count, 2));
    });
    assert_eq!(events, [r#"op count=Uint(3) dims=Text("[]")"#]);
}

#[test]
fn each_value_is_converted_before_the_next_expression_runs() {
    let (_turn, count) = (turn(), Cell::new(1));
    let events = record(|| instant!("op", before = format_args!("{count:?}"), old = count.replace(2)));
    assert_eq!(events, [r#"op before=Text("Cell { value: 1 }") old=Int(1)"#]);
}

#[test]
fn a_task_that_awaits_among_values_that_are_not_sync_stays_send() {
    fn run(task: impl Future + Send) {
        assert!(pin!(task).poll(&mut Context::from_waker(Waker::noop())).is_ready());
    }
    let _turn = turn();
    let dims: Box<dyn tracewright_traceme::ToValue + Send> = Box::new(vec![8, 128]);
    let events = record(|| run(async move { instant!("op", dims = dims, n = async { 1 }.await) }));
    assert_eq!(events, [r#"op dims=Text("[8, 128]") n=Int(1)"#]);
}

#[test]
fn a_span_takes_any_number_of_values_and_text_of_any_length() {
    let _turn = turn();
    let text: String = ('a'..='z').cycle().take(300).collect();
    for len in (0..20).chain(245..251) {
        let text = &text[..len];
        let events = record(|| {
            instant!("few", s = text);
            instant!("seven", a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, s = text);
            instant!("eight", a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, s = text, h = [8]);
            instant!("nine", a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, s = text, h = [8], i = 9);
        });
        let seven = format!("a=Int(1) b=Int(2) c=Int(3) d=Int(4) e=Int(5) f=Int(6) s=Text({text:?})");
        let eight = format!("{seven} h=Text(\"[8]\")");
        let expected = [format!("few s=Text({text:?})"), format!("seven {seven}"), format!("eight {eight}")];
        assert_eq!(events, [&expected[..], &[format!("nine {eight} i=Int(9)")]].concat());
    }
}

#[test]
fn every_guard_can_be_added_to_and_stopped() {
    let _turn = turn();
    let recording = Recording::start();
    macro_rules! exercise {
        ($($guard:expr),+) => {$(
            let guard = $guard;
            guard.append("kept", || guard.is_recording());
            guard.stop();
        )+};
    }
    exercise!(trace_me!("span"), activity!("activity"), step!("step", 0), annotated_trace_me!("annotated"));
    let events = texts(&recording.stop());
    assert!(
        events.len() == 4 && events.iter().all(|event| event.contains("kept=Int(1)") && !event.contains("clipped")),
        "{events:?}"
    );
}

#[test]
fn one_generic_call_site_records_each_type() {
    fn traced(value: impl tracewright_traceme::ToValue) {
        instant!("generic", value = value);
    }
    let _turn = turn();
    let events = record(|| {
        traced(1);
        traced("one");
    });
    assert_eq!(events, ["generic value=Int(1)", r#"generic value=Text("one")"#]);
}

#[test]
fn nothing_is_evaluated_unless_recorded() {
    let _turn = turn();
    let unwanted = || {
        let span = trace_me!(level: 3, name: never::<String>(), k = never::<u8>());
        span.append("k", never::<u8>);
        assert!(!span.is_recording());
        let _rest =
            (TraceMe::new(3, never::<&str>), TraceMe::from_text(3, never::<&str>), Activity::new(3, never::<&str>));
        let _both = (AnnotatedTraceMe::new(3, never::<&str>), annotated_trace_me!(level: 3, name: never::<&str>()));
    };
    unwanted();
    assert!(!is_active(0) && !is_active(1));
    assert!(record(unwanted).is_empty());
}

#[test]
fn overlapping_recordings_each_keep_their_own_levels_and_masks() {
    let _turn = turn();
    let emit = || {
        instant!("1");
        instant!(level: 2, "2");
        drop(TraceMe::new(3, || "3"));
        instant!(level: 1, mask: 0b01, "memory");
        instant!(level: 1, mask: 0b10, "queue");
    };
    let nothing = Recording::builder().level(0).start();
    let narrow = Recording::builder().level(1).mask(0b10).start();
    emit();
    let wide = Recording::builder().level(3).start();
    emit();
    assert_eq!(texts(&narrow.stop()), ["1", "queue"].repeat(2));
    emit();
    assert_eq!(texts(&wide.stop()), ["1", "2", "3", "memory", "queue"].repeat(2));
    assert!(!is_active(1));
    assert!(texts(&nothing.stop()).is_empty());
}

#[test]
fn only_the_text_constructor_parses_its_name() {
    let _turn = turn();
    let events = record(|| {
        TraceMe::from_text(1, || "conv#k=3,pad=same#").append("k", || 4);
        drop((trace_me!("layer#3#"), TraceMe::new(1, || "a#k=1#")));
    });
    assert_eq!(events, [r#"conv k=Int(3) pad=Text("same") k=Int(4)"#, "layer#3#", "a#k=1#"]);
}

#[test]
fn later_arguments_find_their_span_many_chunks_back() {
    let _turn = turn();
    let events = record(|| {
        let outer = trace_me!("outer", a = 1);
        (0..20_000).for_each(|n| trace_me!("inner").append("n", || n));
        outer.append("a", || "two");
        outer.stop();
    });
    assert_eq!(events[0], r#"outer a=Int(1) a=Text("two")"#);
    assert!(events[1..].iter().map(String::clone).eq((0..20_000).map(|n| format!("inner n=Int({n})"))));
}

#[test]
fn times_agree_with_the_os_clock() {
    let _turn = turn();
    let recording = Recording::start();
    let before = Instant::now();
    let span = trace_me!("sleep");
    std::thread::sleep(Duration::from_millis(20));
    instant!("woke");
    drop(span);
    let around = before.elapsed();
    let events = seen(&recording.stop());
    let length = Duration::from_nanos(events[0].nanos.end - events[0].nanos.start);
    assert!(length >= Duration::from_micros(19_900) && length <= around + Duration::from_micros(100), "{length:?}");
    assert!(events[1].nanos.is_empty() && events[1].nanos.start <= events[0].nanos.end);
}

#[test]
fn an_activity_goes_to_the_thread_that_ends_it() {
    let _turn = turn();
    let recording = Recording::start();
    let (moved, unfinished) =
        on_thread("producer", || (activity!("queued", id = 1), Activity::new(1, || "unfinished")));
    on_thread("consumer", || moved.append("late", || 2));
    on_thread("ender", || drop(moved));
    let events: Vec<_> = seen(&recording.stop()).into_iter().map(|event| event.thread + ": " + &event.text).collect();
    assert_eq!(events, ["ender: queued id=Int(1) late=Int(2)", "producer: unfinished (clipped)"]);
    drop(unfinished);
}

#[test]
fn a_link_puts_one_id_on_both_ends() {
    let _turn = turn();
    let unrecorded = trace_me!("idle").produce();
    let events = record(|| {
        let link = trace_me!("send").produce();
        on_thread("worker", || trace_me!("receive").consume(link));
        trace_me!("orphan").consume(unrecorded);
    });
    let (id, _) = events[0].strip_prefix("send _pt=Int(0) _p=").unwrap().split_once(" _produced_after_ns=").unwrap();
    assert_eq!(events[1..], ["orphan".into(), format!("receive _ct=Int(0) _c={id}")]);
}

#[test]
fn an_annotated_label_is_built_once_for_whichever_side_is_on() {
    let _turn = turn();
    for (annotating, tracing) in [(false, false), (true, false), (false, true), (true, true)] {
        annotations::enable(annotating);
        let recording = Recording::builder().level(tracing.into()).start();
        let built = Cell::new(0);
        let label = || format!("layer {}", built.replace(built.get() + 1));
        let guards =
            (AnnotatedTraceMe::new(1, label), annotated_trace_me!(name: label(), k = 1), annotated_trace_me!("fixed"));
        assert_eq!(built.get(), if annotating || tracing { 2 } else { 0 });
        assert_eq!(annotations::get().to_string(), if annotating { "layer 0::layer 1::fixed" } else { "" });
        drop(guards);
        assert!(annotations::get().is_empty());
        assert_eq!(texts(&recording.stop()).join(", "), if tracing { "layer 0, layer 1 k=Int(1), fixed" } else { "" });
    }
    annotations::enable(false);
}

#[test]
fn each_poll_is_a_span_on_the_polling_thread() {
    let _turn = turn();
    let recording = Recording::start();
    let mut polls = 0;
    let twice = std::future::poll_fn(|_| {
        polls += 1;
        if polls < 2 { Poll::Pending } else { Poll::Ready(7) }
    });
    let mut task = pin!(twice.trace_polls(|| trace_me!("task")));
    let mut poll_on = |name| on_thread(name, || task.as_mut().poll(&mut Context::from_waker(Waker::noop())));
    assert_eq!([poll_on("a"), poll_on("b")], [Poll::Pending, Poll::Ready(7)]);
    let events: Vec<_> = seen(&recording.stop()).into_iter().map(|event| event.thread + ": " + &event.text).collect();
    assert_eq!(events, ["a: task", "b: task"]);
}
