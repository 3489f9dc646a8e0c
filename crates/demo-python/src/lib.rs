//! Two Python extensions in one file. Copy it to `tokenizer.so` and to `router.so`, and Python loads two libraries,
//! each with a recorder of its own.

mod router;
mod tokenizer;
