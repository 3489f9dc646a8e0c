use std::marker::PhantomData;

use crate::{Mark, is_enabled, pop, push};

/// Keeps a name on this thread's stack until it is dropped.
///
/// It cannot leave its thread:
///
/// ```compile_fail,E0277
/// let annotation = tracewright_annotation_stack::ScopedAnnotation::new(|| "layer");
/// std::thread::spawn(move || drop(annotation));
/// ```
#[derive(Debug)]
#[must_use = "the name is popped when this is dropped; bind it with `let _name = ...`"]
pub struct ScopedAnnotation {
    mark: Option<Mark>,
    not_send: PhantomData<*const ()>,
}

impl ScopedAnnotation {
    /// Pushes the name if annotations are enabled; otherwise `name` never runs.
    #[inline]
    pub fn new<N: AsRef<str>>(name: impl FnOnce() -> N) -> Self {
        let mark = is_enabled().then(|| push(name().as_ref()));
        Self { mark, not_send: PhantomData }
    }
}

impl Drop for ScopedAnnotation {
    #[inline]
    fn drop(&mut self) {
        if let Some(mark) = self.mark {
            pop(mark);
        }
    }
}
