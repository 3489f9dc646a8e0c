//! Released types that have moved to another crate keep their paths, traits and conversions.

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};

use tracewright::{controller, prometheus, remote, traceme, xplane};

fn is_shareable<T: Debug + Send + Sync + Unpin + 'static>() {}

fn is_plain_data<T: Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static>() {}

#[test]
fn they_are_usable_as_before() {
    is_shareable::<prometheus::Listener>();
    is_shareable::<remote::Listener>();
    is_plain_data::<traceme::recording::Thread>();
    is_plain_data::<traceme::Value<'static>>();

    let converted: [xplane::Value<'_>; 5] =
        [true.into(), 7_u8.into(), 0.5_f32.into(), "a".into(), String::from("b").into()];
    let expected = [traceme::Value::Int(1), traceme::Value::Uint(7), traceme::Value::Float(0.5)];
    assert_eq!(converted[..3], expected.clone());
    assert_eq!(converted[3..], [controller::Value::Text("a".into()), controller::Value::Text("b".into())]);
}
