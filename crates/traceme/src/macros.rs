//! The macros that record. Each expands to a test of the gate, a `static` call site, and one call that writes the record.

/// Opens a span that ends when the returned [`TraceMe`](crate::TraceMe) is dropped.
///
/// ```
/// # use tracewright_traceme::trace_me;
/// # let (layer, dims) = (3, [8, 128]);
/// # const MEMORY: u64 = 1;
/// let _span = trace_me!("matmul");
/// let _span = trace_me!("matmul", m = 512, dtype = "f32", dims = dims);
/// let _span = trace_me!(name: format!("layer {layer}"), heads = 12);
/// let _span = trace_me!(level: 3, "copy");
/// let _span = trace_me!(level: 2, mask: MEMORY, "allocate", bytes = 4096_usize);
/// ```
///
/// | part | meaning |
/// |---|---|
/// | `level:` | A constant: 1 critical (the default), 2 info, 3 verbose, or higher. |
/// | `mask:` | Constant category bits. The span is recorded if the recording's mask shares one, or if either is 0. |
/// | the name | A literal, or `name:` and anything that is `AsRef<str>`. |
/// | `key = value` | Anything that is [`ToValue`](crate::ToValue). Values are borrowed. |
///
/// `level:` and `mask:` come before the name. After it, `level = 3` is an argument like any other.
///
/// The name and the values are evaluated only if a recording asks for the span.
/// The level and mask go in a `static`, so they cannot name `Self` or a generic
/// parameter; [`TraceMe::new`](crate::TraceMe::new) takes any level.
#[macro_export]
macro_rules! trace_me {
    ($($input:tt)+) => { $crate::__parse!(span $($input)+) };
}

/// Starts an [`Activity`](crate::Activity), a span that may end on another
/// thread. It takes what [`trace_me!`] takes.
#[macro_export]
macro_rules! activity {
    ($($input:tt)+) => { $crate::__parse!(activity $($input)+) };
}

/// Records a moment. It takes what [`trace_me!`] takes.
///
/// ```
/// tracewright_traceme::instant!("cache miss", key = "layer 3");
/// ```
#[macro_export]
macro_rules! instant {
    ($($input:tt)+) => { $crate::__parse!(instant $($input)+) };
}

/// Opens an [`AnnotatedTraceMe`](crate::AnnotatedTraceMe), a span whose name
/// also labels device work. It takes what [`trace_me!`] takes.
///
/// ```
/// # let layer = 3;
/// let _span = tracewright_traceme::annotated_trace_me!(name: format!("layer {layer}"), heads = 12);
/// ```
#[macro_export]
macro_rules! annotated_trace_me {
    ($($input:tt)+) => { $crate::__parse!(annotated $($input)+) };
}

/// Opens a [`Step`](crate::Step), the span of one inference or iteration.
///
/// It takes a name as [`trace_me!`] does, the step's number (any integer), and arguments.
///
/// ```
/// for n in 0..10_u64 {
///     let _step = tracewright_traceme::step!("infer", n, batch = 8);
/// }
/// ```
#[macro_export]
macro_rules! step {
    (name: $name:expr, $number:expr $(, $key:ident = $value:expr)* $(,)?) => {
        $crate::__step!(::core::option::Option::None, _name [_name] $name, $number $(, $key = $value)*)
    };
    ($name:literal, $number:expr $(, $key:ident = $value:expr)* $(,)?) => {
        $crate::__step!(::core::option::Option::Some($name), _name [] $name, $number $(, $key = $value)*)
    };
    ($($other:tt)*) => {
        ::core::compile_error!("expected `\"name\", number, key = value, ...`, with the step's number and no level or mask; a name that is not a literal is written `name: expression`")
    };
}

/// A span that starts with the two arguments by which XProf knows a step.
#[doc(hidden)]
#[macro_export]
macro_rules! __step {
    ($literal:expr, $bound:ident $dynamic:tt $name:expr, $number:expr $(, $key:ident = $value:expr)*) => {
        $crate::__private::step(
            $crate::__private::begin_step(),
            $crate::__record!(
                span 1, 0, $literal, $bound $dynamic $name,
                $crate::__private::IS_STEP => $crate::__private::INFERENCE_STEP,
                $crate::__private::STEP_NUMBER => $crate::__private::step_number($number)
                $(, ::core::stringify!($key) => $value)*
            ),
        )
    };
}

/// Fills in the defaults of the grammar that the macros share.
#[doc(hidden)]
#[macro_export]
macro_rules! __parse {
    ($form:ident level: $level:expr, mask: $mask:expr, name: $name:expr $(, $key:ident = $value:expr)* $(,)?) => {
        $crate::__record!($form $level, $mask, ::core::option::Option::None, _name [_name] $name $(, ::core::stringify!($key) => $value)*)
    };
    ($form:ident level: $level:expr, mask: $mask:expr, $name:literal $(, $key:ident = $value:expr)* $(,)?) => {
        $crate::__record!($form $level, $mask, ::core::option::Option::Some($name), _name [] $name $(, ::core::stringify!($key) => $value)*)
    };
    ($form:ident level: $level:expr, mask: $($rest:tt)*) => {
        ::core::compile_error!("expected `[level: 2,] [mask: 1,] \"name\", key = value, ...`, with an identifier as each key; a name that is not a literal is written `name: expression`")
    };
    ($form:ident level: $level:expr, $($rest:tt)+) => { $crate::__parse!($form level: $level, mask: 0, $($rest)+) };
    ($form:ident level: $level:expr) => { $crate::__parse!($form level: $level, mask:) };
    ($form:ident $($rest:tt)+) => { $crate::__parse!($form level: 1, $($rest)+) };
}

/// `$bound` is the variable that holds the name. The brackets repeat it if the
/// name is known only at run time, and so has to go in each record.
#[doc(hidden)]
#[macro_export]
macro_rules! __record {
    (annotated $level:expr, $mask:expr, $literal:expr, $bound:ident $dynamic:tt $name:expr $(, $key:expr => $value:expr)*) => {
        if $crate::__private::is_active(const { $level }, const { $mask }) || $crate::__private::is_annotating() {
            match $crate::__private::name(&$name) {
                label => $crate::__private::annotated(
                    $crate::__private::annotate(label),
                    $crate::__record!(span $level, $mask, $literal, $bound $dynamic label $(, $key => $value)*),
                ),
            }
        } else {
            $crate::__private::unannotated()
        }
    };
    ($form:ident $level:expr, $mask:expr, $literal:expr, $bound:ident [$($dynamic:ident)?] $name:expr $(, $key:expr => $value:expr)*) => {
        $crate::__private::$form::finish(if $crate::__private::is_active(const { $level }, const { $mask }) {
            static __SITE: $crate::__private::Site =
                $crate::__private::Site::new($literal, &[$($key),*], $level, $mask);
            match $crate::__private::name(&$name) {
                $bound => $crate::__begin!($form &__SITE, $($dynamic,)? $(&$value,)*),
            }
        } else {
            $crate::__private::NOT_BEGUN
        })
    };
}

/// Writes the record, given a reference to each value. The first rule takes nine values or more.
#[doc(hidden)]
#[macro_export]
macro_rules! __begin {
    ($form:ident $site:expr, $a:expr, $b:expr, $c:expr, $d:expr, $e:expr, $f:expr, $g:expr, $h:expr, $($more:expr,)+) => {
        $crate::__begin!(@many $form $site, $a, $b, $c, $d, $e, $f, $g, $h, $($more,)+)
    };
    ($form:ident $site:expr, $($value:expr,)*) => {
        $crate::__private::$form::begin($site, &($($crate::__private::argument($value),)*))
    };
    (@many $form:ident $site:expr, $($value:expr,)+) => {
        $crate::__private::$form::begin_with_many($site, &[$($crate::__private::to_argument($value)),+])
    };
}
