//! What is said of all the incidents, and of each group.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::cluster::Cluster;
use super::common::{Frequencies, stands_out};
use super::incident::{Diagnosis, Incident, Kind, Route};
use super::source::Source;
use crate::sharing::{shown_argument, shown_label, without_local_paths};
use crate::slowest::{Cause, SlowestOptions};

/// The key under which a host counts as a label.
pub(super) const HOST: &str = "host";
/// Requests have many arguments, and each is a chance for a coincidence.
const MAX_CHANCE_OF_ARGUMENT: f64 = 0.05;
/// Processes have few labels. This admits three incidents on one of two hosts.
const MAX_CHANCE_OF_LABEL: f64 = 0.15;

/// The incidents of many profiles, in groups.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Overview {
    /// How many incidents there are. The groups' counts add up to this.
    pub count: u64,
    /// How many profiles were read, with or without incidents.
    pub profiles: usize,
    /// How many hosts those profiles are from.
    pub hosts: usize,
    /// Costliest first, except that the group with an empty path is last.
    pub groups: Vec<Group>,
}

/// The incidents in which one path grew, or was open when the process died.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Group {
    /// The spans' names, from the outermost. It is empty for the incidents whose path is not known.
    pub path: Vec<String>,
    /// How many incidents it has.
    pub count: u64,
    /// How many of them are requests whose end no profile has.
    pub hangs: u64,
    /// How many of them are deaths of a process.
    pub crashes: u64,
    /// How many of them a recorder counted and did not list.
    pub unlisted: u64,
    /// The group's cost: its requests' time together.
    pub total_ps: u128,
    /// When the first happened, since 1970. `None` if none is listed.
    pub first_unix_ns: Option<u64>,
    /// When the last happened, since 1970.
    pub last_unix_ns: Option<u64>,
    /// The most frequent cause among the members that were analysed.
    pub cause: Option<Cause>,
    /// How many members were analysed.
    pub analysed: usize,
    /// How many of those have that cause.
    pub with_cause: usize,
    /// The arguments and labels that most members have, and most ordinary requests and other processes do not.
    pub in_common: Vec<(String, String)>,
    /// The figures behind each of those.
    pub contrasts: Vec<Contrast>,
    /// The longest member.
    pub worst: Worst,
    /// For the longest member whose spans were found. `None` if none were, or the group was not analysed.
    pub explanation: Option<Explanation>,
    /// The command that shows the last of its crashes.
    pub crash_command: Option<String>,
}

/// How many have a value, in a group and outside it.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Contrast {
    /// Whether it is a label or a host. The others are then the distinct hosts and labels of all the profiles.
    pub is_label: bool,
    /// The members that have the value.
    pub members: u64,
    /// The members that are listed.
    pub of_members: u64,
    /// The ordinary requests that have the value.
    pub others: u64,
    /// The ordinary requests that are known.
    pub of_others: u64,
}

/// A group's longest member.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Worst {
    /// How long its request took.
    pub duration_ps: u64,
    /// Whether it may have taken longer: it never ended, or only the mean of unlisted incidents is known.
    pub is_lower_bound: bool,
    /// When its request began or its process died, since 1970. This and the next two are `None` if it is unlisted.
    pub unix_ns: Option<u64>,
    /// The machine that it happened on.
    pub host: Option<String>,
    /// A profile that has it.
    pub file: Option<String>,
    /// The arguments of its request.
    pub arguments: Vec<(String, String)>,
}

/// How to see one member in full.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Explanation {
    /// As a shell takes it.
    pub command: String,
    /// The member's place among the command's entries, from 0.
    pub entry: usize,
    /// How long the member took.
    pub duration_ps: u64,
    /// Whether the member is the group's worst.
    pub is_of_worst: bool,
}

/// What the groups are set against.
pub(super) struct Backdrop<'b> {
    pub(super) sources: &'b [Source],
    /// By name, the arguments of ordinary requests.
    pub(super) ordinary: &'b HashMap<String, Frequencies>,
    /// The distinct hosts and labels among the sources.
    pub(super) setups: Frequencies,
    pub(super) is_passed_on: bool,
}

impl Overview {
    pub(super) fn of(clusters: &[(Vec<String>, Cluster)], added: &[&Source], backdrop: &Backdrop<'_>) -> Self {
        Self {
            count: clusters.iter().fold(0, |sum, (_, cluster)| cluster.count.saturating_add(sum)),
            profiles: added.len(),
            hosts: BTreeSet::from_iter(added.iter().map(|source| &source.host)).len(),
            groups: clusters.iter().map(|(path, cluster)| backdrop.group(path, cluster)).collect(),
        }
    }
}

impl Backdrop<'_> {
    fn group(&self, path: &[String], cluster: &Cluster) -> Group {
        let requests = cluster.worst.iter().filter(|member| member.kind != Kind::Crash);
        let causes: Vec<_> = requests.filter_map(|member| Some(member.diagnosis.as_ref()?.cause)).collect();
        let frequency = |cause: &Cause| causes.iter().filter(|&&known| known == Some(*cause)).count();
        // Of equally frequent causes, that of the worse member is taken.
        let cause = causes.iter().rev().flatten().copied().max_by_key(frequency);
        let (in_common, contrasts) = self.arguments_in_common(cluster).chain(self.labels_in_common(cluster)).unzip();
        let worst = self.worst(cluster);
        let explanation = cluster.worst.iter().enumerate().find_map(|(rank, member)| {
            let diagnosis = member.diagnosis.as_ref()?;
            Some(Explanation {
                command: self.command(member, diagnosis),
                entry: if let Route::Ranked(place) = diagnosis.route { place } else { 0 },
                duration_ps: picos(member.duration_ns),
                is_of_worst: rank == 0 && worst.file.is_some(),
            })
        });
        Group {
            path: path.iter().map(|name| self.name(name)).collect(),
            count: cluster.count,
            hangs: cluster.hangs,
            crashes: cluster.crashes,
            unlisted: cluster.unlisted,
            total_ps: cluster.total_ns * 1000,
            first_unix_ns: cluster.unix_ns.as_ref().map(|times| *times.start()),
            last_unix_ns: cluster.unix_ns.as_ref().map(|times| *times.end()),
            cause,
            analysed: causes.len(),
            with_cause: cause.as_ref().map_or(0, frequency),
            in_common,
            contrasts,
            worst,
            explanation,
            crash_command: cluster
                .last_crash
                .as_ref()
                .and_then(|crash| Some(self.command(crash, crash.diagnosis.as_ref()?))),
        }
    }

    fn arguments_in_common(&self, cluster: &Cluster) -> impl Iterator<Item = ((String, String), Contrast)> {
        let ordinary = || cluster.names.iter().filter_map(|name| self.ordinary.get(name));
        let (of_members, of_others) = (cluster.arguments.total, ordinary().map(|known| known.total).sum::<u64>());
        cluster.arguments.prevalent().filter_map(move |(key, value, members)| {
            let others: u64 = ordinary().map(|known| known.count(key, value)).sum();
            // A value that a few ordinary requests lack may still be a usual one.
            let usual = (others as f64 + 0.5) / (of_others as f64 + 1.0);
            if of_others == 0 || !stands_out(members, of_members, usual, MAX_CHANCE_OF_ARGUMENT) {
                return None;
            }
            let spans_of_one_name = (members + others).div_ceil(cluster.names.len() as u64);
            let shown = if self.is_passed_on { shown_argument(key, value, spans_of_one_name) } else { value };
            Some(((key.into(), shown.into()), Contrast { is_label: false, members, of_members, others, of_others }))
        })
    }

    fn labels_in_common(&self, cluster: &Cluster) -> impl Iterator<Item = ((String, String), Contrast)> {
        let (of_members, of_others) = (cluster.labels.total, self.setups.total);
        cluster.labels.prevalent().filter_map(move |(key, value, members)| {
            let others = self.setups.count(key, value).max(1);
            if !stands_out(members, of_members, others as f64 / of_others as f64, MAX_CHANCE_OF_LABEL) {
                return None;
            }
            let shown = if self.is_passed_on { shown_label(key, value) } else { value.into() };
            Some(((key.into(), shown), Contrast { is_label: true, members, of_members, others, of_others }))
        })
    }

    fn worst(&self, cluster: &Cluster) -> Worst {
        let unlisted_mean_ns = cluster.unlisted_ns.checked_div(cluster.unlisted.into()).map(|mean| mean as u64);
        let Some(member) = cluster.worst.first().filter(|member| Some(member.duration_ns) >= unlisted_mean_ns) else {
            let duration_ps = picos(unlisted_mean_ns.unwrap_or(0));
            return Worst {
                duration_ps,
                is_lower_bound: true,
                unix_ns: None,
                host: None,
                file: None,
                arguments: vec![],
            };
        };
        let source = &self.sources[member.diagnosis.as_ref().map_or(member.sources[0], |diagnosis| diagnosis.source)];
        let shown = |(key, value): &(String, String)| {
            (key.clone(), if self.is_passed_on { shown_argument(key, value, 1) } else { value }.into())
        };
        Worst {
            duration_ps: picos(member.duration_ns),
            is_lower_bound: member.kind != Kind::Slow,
            unix_ns: Some(member.unix_ns),
            host: Some(source.host.clone()),
            file: Some(source.file.clone()),
            arguments: member.arguments.iter().map(shown).collect(),
        }
    }

    fn command(&self, member: &Incident, diagnosis: &Diagnosis) -> String {
        let file = quoted(&self.sources[diagnosis.source].file);
        let flag = |name: &str, value: &str| {
            format!(" --{name}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quoted(value))
        };
        let narrowing = match diagnosis.route {
            Route::Summary => return format!("tracewright summary {file}"),
            Route::Step(number) => flag("step", &number.to_string()),
            Route::Ranked(place) if place < SlowestOptions::default().top => String::new(),
            Route::Ranked(place) => flag("top", &(place + 1).to_string()),
        };
        format!("tracewright slowest {file}{}{narrowing}", flag("root", &self.name(&member.name)))
    }

    fn name(&self, name: &str) -> String {
        if self.is_passed_on { without_local_paths(name).into() } else { name.into() }
    }
}

/// As a shell needs it.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

fn picos(nanos: u64) -> u64 {
    nanos.saturating_mul(1000)
}
