//! One reading of a profile's events that every analysis shares: their order,
//! their nesting, and the steps and links among them.

mod links;
mod marks;
mod nesting;
mod owners;
mod steps;
mod survey;
mod thread;

pub(crate) use self::links::Link;
pub(crate) use self::marks::number;
pub(crate) use self::nesting::{Coverage, Nesting};
pub(crate) use self::owners::{Owners, Ownership};
pub(crate) use self::steps::{Phase, Step, StepFilter, Steps};
pub(crate) use self::survey::Survey;
pub(crate) use self::thread::{Kind, Span, Thread};
