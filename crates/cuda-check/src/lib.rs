//! What the program `cuda-check` shares with `pytorch.py`, which loads this as a library.

pub mod bare;
mod exports;
