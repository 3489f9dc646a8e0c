//! Tells a slice of integers from any other slice, at compile time.
//!
//! `ToValue` is implemented for every slice of `Debug` items, and Rust allows no second implementation for
//! integers. The macros cannot choose by method lookup either: where a value's type is inferred only after the
//! span, as that of `text.parse()?` may be, the lookup would guess, and the program would no longer compile.

#![allow(unsafe_code)]

use std::any::TypeId;
use std::marker::PhantomData;
use std::{mem, slice};

use tracewright_record::internal::Integers;

/// A longer list is formatted at once, so that the limit on text applies to it.
const MAX_INTEGERS: usize = 1 << 16;

/// `None` for a list that has to be formatted at once, as any list of other items than integers of up to 64 bits
/// does. The tests of the type fold to a constant.
#[inline(always)]
pub(crate) fn of<T>(items: &[T]) -> Option<Integers<'_>> {
    macro_rules! is_one_of {
        ($($type:ty),+) => { $(type_id::<T>() == TypeId::of::<$type>())||+ };
    }
    let is_signed = is_one_of!(i8, i16, i32, i64, isize);
    if !(is_signed || is_one_of!(u8, u16, u32, u64, usize)) || items.len() > MAX_INTEGERS {
        return None;
    }
    // SAFETY: the items are integers, so all of their bytes are initialised and none can change while borrowed.
    let bytes = unsafe { slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) };
    Some(Integers { bytes, width: size_of::<T>() as u8, is_signed }).filter(|list| list.has_short_text())
}

/// `TypeId::of` for a type that may borrow. It ignores lifetimes, which no integer type has.
#[inline(always)]
fn type_id<T>() -> TypeId {
    trait Identified {
        fn id(&self) -> TypeId
        where
            Self: 'static;
    }

    impl<T> Identified for PhantomData<T> {
        #[inline(always)]
        fn id(&self) -> TypeId
        where
            Self: 'static,
        {
            TypeId::of::<T>()
        }
    }

    // SAFETY: only a lifetime changes, of a marker that holds nothing, for a call that returns nothing borrowed.
    unsafe { mem::transmute::<&dyn Identified, &(dyn Identified + 'static)>(&PhantomData::<T>) }.id()
}
