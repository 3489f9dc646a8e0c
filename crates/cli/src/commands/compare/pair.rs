//! One pair of runs, in which the two programs take turns.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tracewright_xplane::Space;

use super::orphans::Orphans;
use super::program::{Program, Terms};

pub const SIDES: [&str; 2] = ["base", "new"];

/// Each list has the base first.
pub struct Pair<'a> {
    sides: [Side<'a>; 2],
    /// How long both programs took to reach their first steps.
    pub start_up: Duration,
    /// Whether each was ended before its own end.
    pub is_cut: [bool; 2],
    /// How many turns ended while another thread or task was in a step.
    pub interruptions: u64,
    /// How many turns the two programs had together.
    pub turns: u64,
    /// This field is dropped after the programs.
    _orphans: Orphans,
}

struct Side<'a> {
    /// Names the program in an error.
    title: String,
    program: Program<'a>,
}

impl<'a> Side<'a> {
    fn start(side: &str, command: &str, terms: &'a Terms<'a>) -> Result<Self> {
        let title = format!("the {side} program ({command})");
        let (program, listener) = Program::spawn(command, terms).context(title.clone())?;
        let mut side = Self { title, program };
        side.attempt(|program| program.start(listener))?;
        Ok(side)
    }

    fn attempt<T>(&mut self, action: impl FnOnce(&mut Program<'a>) -> Result<T>) -> Result<T> {
        action(&mut self.program).map_err(|error| self.blame(error))
    }

    fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        self.program.explain(error).context(self.title.clone())
    }
}

impl<'a> Pair<'a> {
    /// The side at `leader` goes first in each round. `is_enough` is given the number of steps that both have run, and
    /// ends the pair early.
    pub fn run(
        commands: [&str; 2],
        leader: usize,
        terms: &'a Terms<'a>,
        is_enough: impl Fn(u64) -> bool,
    ) -> Result<Self> {
        let (orphans, mut turns) = (Orphans::adopt()?, 0);
        let (began, follower) = (Instant::now(), 1 - leader);
        let start = |side: usize| Side::start(SIDES[side], commands[side], terms);
        let mut sides = [start(leader)?, start(follower)?];
        sides.swap(0, leader);
        let (start_up, mut cpu, mut interruptions) = (began.elapsed(), None, 0);
        // Always in the same order, so that each step follows one of the other program's, and finds the caches alike.
        while let Some((side, waiting)) = [leader, follower]
            .into_iter()
            .filter_map(|side| Some((side, sides[side].program.waiting?)))
            .min_by_key(|(_, waiting)| waiting.steps)
        {
            (terms.meanwhile)()?;
            let is_between_rounds = side == leader || sides[leader].program.waiting.is_none();
            // Beside a program that has ended, one more step is needed to tell whether this one has more.
            let other = &sides[1 - side].program;
            if is_between_rounds && (other.waiting.is_some() || waiting.steps > other.steps) && is_enough(waiting.steps)
            {
                break;
            }
            turns += 1;
            interruptions += u64::from(waiting.interrupts_a_step);
            sides[side].attempt(|program| program.take_turn(cpu))?;
            cpu = sides[side].program.waiting.and_then(|waiting| waiting.cpu);
        }
        let is_cut = sides.each_ref().map(|side| side.program.waiting.is_some());
        sides.iter_mut().try_for_each(|side| side.attempt(Program::finish))?;
        Ok(Self { sides, start_up, is_cut, interruptions, turns, _orphans: orphans })
    }

    /// The steps at which both programs could take turns.
    pub fn steps(&self) -> u64 {
        self.sides[0].program.steps.min(self.sides[1].program.steps)
    }

    pub fn profiles(&mut self) -> Result<[Space; 2]> {
        let [base, new] = self.sides.each_mut().map(|side| side.attempt(|program| program.profile()));
        Ok([base?, new?])
    }

    /// Says which program an error is about, and how its output ended.
    pub fn blame(&self, side: usize, error: anyhow::Error) -> anyhow::Error {
        self.sides[side].blame(error)
    }
}
