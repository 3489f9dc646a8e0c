//! The stack as its users see it. The switch is process-wide, so tests take turns.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, mpsc};
use std::{mem, thread};

use tracewright_annotation_stack::{ScopedAnnotation, enable, get, is_enabled, pop, push, read};

fn fresh_generation() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    enable(false);
    enable(true);
    turn
}

fn names() -> Vec<String> {
    get().names().map(String::from).collect()
}

#[test]
fn frames_stay_apart_and_join_on_request() {
    let _turn = fresh_generation();
    let _frames = ["", "my_crate::attn", "", "layer#3#", "🦀"].map(|name| ScopedAnnotation::new(|| name));
    assert_eq!(names(), ["", "my_crate::attn", "", "layer#3#", "🦀"]);
    assert_eq!(get().to_string(), "my_crate::attn::::layer#3#::🦀");
}

#[test]
fn popping_a_mark_repairs_a_forgotten_guard() {
    let _turn = fresh_generation();
    let _outer = ScopedAnnotation::new(|| "outer");
    let mark = push("middle");
    mem::forget(ScopedAnnotation::new(|| "forgotten"));
    pop(mark);
    assert_eq!(names(), ["outer"]);
}

#[test]
fn a_stale_or_foreign_mark_pops_nothing() {
    let _turn = fresh_generation();
    let (first, second) = (push("a"), push("b"));
    pop(first);
    pop(first);
    let _later = (push("c"), push("d"));
    pop(second);
    pop(thread::spawn(|| push("elsewhere")).join().unwrap());
    assert_eq!(names(), ["c", "d"]);
}

#[test]
fn the_name_is_not_built_while_disabled() {
    let _turn = fresh_generation();
    enable(false);
    assert!(!is_enabled());
    let _off = ScopedAnnotation::new(|| -> &str { panic!("built") });
    assert!(get().is_empty());
}

#[test]
fn only_a_change_starts_a_generation() {
    let _turn = fresh_generation();
    let held = ScopedAnnotation::new(|| "old");
    enable(true);
    assert_eq!(names(), ["old"]);

    enable(false);
    enable(false);
    enable(true);
    assert!(get().is_empty());
    let _new = ScopedAnnotation::new(|| "new");
    drop(held);
    assert_eq!(names(), ["new"]);
}

#[test]
fn range_ids_are_nonzero_and_never_reused() {
    let _turn = fresh_generation();
    fn id_of_one_push() -> u64 {
        let _frame = ScopedAnnotation::new(|| "frame");
        get().range_ids().last().unwrap()
    }
    let mut ids = vec![id_of_one_push(), id_of_one_push()];
    ids.extend((0..8).map(|_| thread::spawn(id_of_one_push).join().unwrap()));
    enable(false);
    enable(true);
    // Far enough to run into the other threads' blocks if a block were never renewed.
    ids.extend((0..1_100_000).map(|_| id_of_one_push()));
    assert!(!ids.contains(&0));
    assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len());
}

#[test]
fn forgotten_guards_stop_at_the_limits() {
    let _turn = fresh_generation();
    let base = push("base");
    let _too_long = push(&"x".repeat(1 << 20));
    assert_eq!(names(), ["base"]);
    (0..5000).for_each(|_| mem::forget(ScopedAnnotation::new(|| "leak")));
    assert_eq!(names().len(), 1024);
    pop(base);
    assert!(get().is_empty());
}

#[test]
fn a_destructor_that_outlives_the_stack_does_no_harm() {
    struct Late(mpsc::Sender<usize>);
    impl Drop for Late {
        fn drop(&mut self) {
            let _frame = ScopedAnnotation::new(|| "late");
            self.0.send(names().len()).unwrap();
        }
    }
    thread_local!(static LATE: std::cell::Cell<Option<Late>> = const { std::cell::Cell::new(None) });

    let _turn = fresh_generation();
    let (sender, depth) = mpsc::channel();
    thread::spawn(|| {
        LATE.set(Some(Late(sender)));
        pop(push("registers the stack's destructor second"));
    })
    .join()
    .unwrap();
    assert!(depth.recv().unwrap() <= 1);
}

#[test]
fn a_reader_sees_the_stack_in_place_and_can_tell_it_from_an_earlier_one() {
    let _turn = fresh_generation();
    let stack_of = |names: [&str; 2]| {
        let _frames = names.map(|name| ScopedAnnotation::new(|| name));
        get()
    };
    let earlier = [["ab", "c"], ["a", "bc"]].map(stack_of);
    let _frames = ["ab", "c"].map(|name| ScopedAnnotation::new(|| name));
    assert_eq!(read(|now| earlier.each_ref().map(|stack| stack.has_same_names(now))), Some([true, false]));
    assert_eq!(read(|_| read(|_| ())), Some(None));
}
