//! Joins the profiles of one host's libraries, processes and frameworks into one.
//!
//! Planes of one name become one plane, and so do the lines of one thread. Which parts belong together, and how their
//! clocks and threads correspond, is the caller's to find out.

mod events;
mod facts;
mod own;
mod plane;

use std::ops::Range;
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};

use self::facts::Facts;
pub use self::facts::{NO_SPAN_NAMED, NOTHING_RECORDED};
pub use self::own::{join_own, own_title, system_ids};
use self::plane::{JoinedPlane, Source};
use crate::builder::THREAD_VITALS_PLANE;
use crate::sampled::stacks;
use crate::space::ENVIRONMENT_PLANE;
use crate::whole_run::is_plane_of_whole_run;
use crate::{DecodeError, Space};

/// One profile, and where it goes in the joined one.
#[derive(Debug)]
pub struct Part {
    /// The profile itself.
    pub space: Space,
    /// Its process's place among the joined ones. The vitals of process 0 stand for the whole.
    pub process: u32,
    /// What tells its process from the others, before the names of threads. It is empty if there is only one.
    pub process_title: String,
    /// What tells it from every other part, in warnings and after the name of a counter that another part has too.
    pub title: String,
    /// What takes its times to the joined profile's axis.
    pub shift_ns: i64,
    /// By the id of a line of its host's plane, the system's id of that thread. Other lines are joined with none.
    pub threads: HashMap<i64, i64>,
    /// By the id of such a line and in order: stretches of its own axis, and what is added to the starts in each of them.
    pub moves: HashMap<i64, Vec<(Range<i64>, i64)>>,
}

/// Takes the parts one at a time, so that only one is in memory beside the result.
#[derive(Debug, Default)]
pub struct Joiner {
    planes: Vec<JoinedPlane>,
    facts: Facts,
    parts: u64,
    /// Each library of a process samples all of its threads, so only the first one's samples are kept.
    with_vitals: HashSet<u32>,
    with_stacks: HashSet<u32>,
}

impl Joiner {
    /// The first part describes the program.
    pub fn add(&mut self, part: Part) {
        let Part { space, process, .. } = &part;
        let has_vitals = space.planes.iter().any(|plane| crate::plane::vitals_lines(plane).next().is_some());
        let takes_vitals = has_vitals && self.with_vitals.insert(*process);
        let takes_stacks = stacks::has_stacks(space) && self.with_stacks.insert(*process);
        for plane in &space.planes {
            let is_wanted = match plane.name() {
                THREAD_VITALS_PLANE => takes_vitals,
                stacks::PLANE => takes_stacks,
                name => name != ENVIRONMENT_PLANE && !is_plane_of_whole_run(name),
            };
            if is_wanted {
                let index = self.planes.iter().position(|known| known.name() == plane.name()).unwrap_or_else(|| {
                    self.planes.push(JoinedPlane::like(plane));
                    self.planes.len() - 1
                });
                self.planes[index].add(plane, &Source { part: &part, number: self.parts, takes_vitals });
            }
        }
        self.facts.add(&part);
        self.parts += 1;
    }

    /// `started` is the joined axis's 0 by the wall clock, and `notes` say what was joined, and how.
    ///
    /// # Errors
    ///
    /// If one thread's events come to more than an XSpace can hold.
    pub fn finish(mut self, started: Option<SystemTime>, notes: &[String]) -> Result<Space, DecodeError> {
        self.planes.sort_by_key(|plane| !plane.name().starts_with('/'));
        let planes = self.planes.into_iter().zip(0..).map(|(plane, place)| plane.finish(place));
        Ok(self.facts.finish(planes.collect::<Result<_, _>>().map_err(DecodeError)?, started, notes))
    }
}
