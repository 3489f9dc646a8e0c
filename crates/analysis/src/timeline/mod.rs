//! One reading of a profile's events that every analysis shares: their order,
//! their nesting, and the steps and links among them.

mod anchors;
mod answer;
mod duty;
mod groups;
mod intervals;
mod launches;
mod links;
mod marks;
mod nesting;
mod owners;
mod steps;
mod stolen;
mod survey;
mod thread;
mod ties;

pub(crate) use self::anchors::{Role, is_clipped};
pub(crate) use self::answer::{Answer, Units};
pub(crate) use self::duty::Duty;
pub(crate) use self::intervals::Intervals;
pub(crate) use self::launches::Launches;
pub(crate) use self::links::Link;
pub(crate) use self::marks::{arguments_as_text, number, program_arguments};
pub(crate) use self::nesting::{Coverage, Nesting};
pub(crate) use self::owners::{Owners, Ownership, Trail};
pub(crate) use self::steps::{Phase, Step, StepFilter, StepKind, Steps};
pub(crate) use self::survey::Survey;
pub(crate) use self::thread::{Kind, Span, Thread};
