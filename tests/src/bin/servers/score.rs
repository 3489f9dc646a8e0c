//! Scores the verdicts on many seeds, as a whole and by shape.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::plan::Plan;

#[derive(Clone, Copy, Default)]
struct Score {
    trials: u32,
    right: u32,
    wrong: u32,
    /// The trials whose wait has a right `waited_on`, and those that got it.
    waits: u32,
    named: u32,
}

/// A seed whose fault did not slow a request down enough is passed over, and a further one takes its place.
pub fn run(first: u64, count: u32, folder: &Path, command: &Path) -> Result<()> {
    let (mut scores, mut passed_over) = (BTreeMap::<String, Score>::new(), 0);
    for seed in first.. {
        if scores.get("all").is_some_and(|all| all.trials >= count) {
            break;
        }
        let (plan, own) = (Plan::of(seed), folder.join(seed.to_string()));
        if !own.join("truth.json").exists() {
            let status = Command::new(env::current_exe()?).args(["run", &seed.to_string()]).arg(&own).status()?;
            ensure!(status.success(), "the server of seed {seed} failed");
        }
        let truth: Value = serde_json::from_slice(&fs::read(own.join("truth.json"))?)?;
        if truth["has_taken_effect"] == false {
            passed_over += 1;
            continue;
        }
        let verdict = verdict(command, &own, &truth["id"])?;
        let score = Score::of(&verdict, truth["causes"].as_array().map_or(&[], Vec::as_slice));
        if score.right == 0 || score.named < score.waits {
            let word = if score.wrong > 0 { "WRONG" } else { "missed" };
            eprintln!("{word}: {plan:?}\n    {}, {}: {}", verdict["cause"], verdict["waited_on"], verdict["evidence"]);
        }
        for shape in plan.shapes().into_iter().chain(["all".into()]) {
            scores.entry(shape).or_default().add(score);
        }
    }
    println!("| shape | trials | right | wrong | `waited_on` right |\n|---|--:|--:|--:|--:|");
    for (shape, Score { trials, right, wrong, waits, named }) in &scores {
        println!("| {shape} | {trials} | {right} | {wrong} | {named} of {waits} |");
    }
    let (all, percent) = (scores["all"], |part: u32, whole: u32| 100.0 * f64::from(part) / f64::from(whole));
    println!("\nright: {:.1}% (target: at least 90%)", percent(all.right, all.trials));
    println!("wrong: {:.1}% (target: at most 1%)", percent(all.wrong, all.trials));
    println!("waited_on right: {:.1}% (target: at least 90%)", percent(all.named, all.waits));
    println!("seeds passed over, since their fault had too little effect: {passed_over}");
    Ok(())
}

/// The entry of `slowest` for the request with this id, or null.
fn verdict(command: &Path, folder: &Path, id: &Value) -> Result<Value> {
    let output =
        Command::new(command).args(["slowest", "--json", "--root", "request", "--top", "20"]).arg(folder).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let answer: Value = serde_json::from_slice(&output.stdout)?;
    let is_its =
        |entry: &&Value| entry["arguments"].as_array().is_some_and(|arguments| arguments.contains(&json!(["id", id])));
    Ok(answer["slowest"].as_array().into_iter().flatten().find(is_its).cloned().unwrap_or_default())
}

impl Score {
    /// `truths` are the pairs of a cause and what it waited on, of which any is right.
    fn of(verdict: &Value, truths: &[Value]) -> Self {
        let (cause, is_true) = (&verdict["cause"], |wanted: &str| truths.iter().any(|truth| truth[0] == wanted));
        let is_right = cause.as_str().is_some_and(is_true);
        let is_undecided =
            cause.is_null() || cause == "off_cpu" && ["waiting", "descheduled", "throttled"].into_iter().any(is_true);
        let is_wait = truths.iter().all(|truth| !truth[1].is_null());
        let is_named = truths.iter().any(|truth| truth[1] == verdict["waited_on"]);
        Self {
            trials: 1,
            right: is_right.into(),
            wrong: (!is_right && !is_undecided).into(),
            waits: is_wait.into(),
            named: (is_wait && is_named).into(),
        }
    }

    fn add(&mut self, other: Self) {
        self.trials += other.trials;
        self.right += other.right;
        self.wrong += other.wrong;
        self.waits += other.waits;
        self.named += other.named;
    }
}
