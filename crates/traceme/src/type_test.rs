//! Asks which type a generic value has. The answer folds to a constant, so it chooses code at compile time.
//!
//! Rust allows no second implementation of `ToValue` for the slices of integers among all slices. The macros cannot
//! choose by method lookup either: where a value's type is inferred only after the span, as that of `text.parse()?`
//! may be, the lookup would guess, and the program would no longer compile.

use std::any::TypeId;
use std::borrow::Cow;
use std::marker::PhantomData;
use std::mem;
use std::sync::Arc;

macro_rules! is_one_of {
    ($($type:ty),+) => { $(type_id::<T>() == TypeId::of::<$type>())||+ };
}

/// Whether `T` is a signed integer of up to 64 bits.
#[inline]
pub(crate) fn is_signed<T: ?Sized>() -> bool {
    is_one_of!(i8, i16, i32, i64, isize)
}

/// Whether `T` is an unsigned integer of up to 64 bits.
#[inline]
pub(crate) fn is_unsigned<T: ?Sized>() -> bool {
    is_one_of!(u8, u16, u32, u64, usize)
}

/// Whether `T` is one of the usual types that become a `Value::Int`. The next three are for the other variants.
#[inline]
pub(crate) fn gives_int<T: ?Sized>() -> bool {
    is_signed::<T>() || is_one_of!(bool, &i32, &i64)
}

#[inline]
pub(crate) fn gives_uint<T: ?Sized>() -> bool {
    is_unsigned::<T>() || is_one_of!(&u32, &u64, &usize)
}

#[inline]
pub(crate) fn gives_float<T: ?Sized>() -> bool {
    is_one_of!(f32, f64, &f32, &f64)
}

#[inline]
pub(crate) fn gives_text<T: ?Sized>() -> bool {
    is_one_of!(str, &str, &&str, String, &String, Cow<'_, str>, Box<str>, Arc<str>)
}

/// `TypeId::of` for a type that may borrow. It ignores lifetimes.
#[inline]
#[allow(unsafe_code)]
fn type_id<T: ?Sized>() -> TypeId {
    trait Identified {
        fn id(&self) -> TypeId
        where
            Self: 'static;
    }

    impl<T: ?Sized> Identified for PhantomData<T> {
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
