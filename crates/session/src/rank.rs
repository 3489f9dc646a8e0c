//! A process's place in a job of several, so that their profiles are read as one run.

use tracewright_process::internal::{Lock, LockRank, variables};
use tracewright_record::internal::keys::program as key;

/// The variable that names the job.
pub const JOB: &str = "TRACEWRIGHT_JOB";
/// The variable that gives the process's rank.
pub const RANK: &str = "TRACEWRIGHT_RANK";
/// What torchrun calls a job without a name.
const NONE: &str = "none";

/// Each launcher's variables for the rank and for the number of ranks: torchrun's and DeepSpeed's, Open MPI's, MPICH's,
/// Slurm's and PMIx's. One launcher may run under a later one, which then counts machines and not processes.
const LAUNCHERS: [(&str, Option<&str>); 5] = [
    ("RANK", Some("WORLD_SIZE")),
    ("OMPI_COMM_WORLD_RANK", Some("OMPI_COMM_WORLD_SIZE")),
    ("PMI_RANK", Some("PMI_SIZE")),
    ("SLURM_PROCID", Some("SLURM_NTASKS")),
    ("PMIX_RANK", None),
];
const JOB_NAMES: [&str; 6] =
    ["TORCHELASTIC_RUN_ID", "SLURM_JOB_ID", "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PBS_JOBID", "LSB_JOBID"];

static FROM_CODE: Lock<Option<(String, u32)>> = Lock::new(LockRank::Source, None);

/// Says which process of which job this is, in every profile that it makes from now on. The `tracewright` command reads
/// the profiles of a job's ranks as one run, and `diff` judges each rank.
///
/// Under torchrun, Slurm or `mpirun` it is not needed, since their variables are read. `TRACEWRIGHT_JOB` and
/// `TRACEWRIGHT_RANK` override it. A ring file has only the rank from before its recorder started.
///
/// ```
/// tracewright_session::set_rank("llama-tp4", 2);
/// let summary = tracewright_session::Session::start()?.stop()?.summary();
/// assert_eq!(summary.rank.unwrap().rank, 2);
/// # Ok::<(), tracewright_session::SessionError>(())
/// ```
pub fn set_rank(job: impl Into<String>, rank: u32) {
    let place = (job.into(), rank);
    FROM_CODE.lock().map(|mut known| known.replace(place));
}

/// The keys and values for a program's description. `variable` gives an empty text for one that is not set.
pub(crate) fn facts(variable: impl Fn(&str) -> String) -> Vec<(String, String)> {
    let number = |name: &str| variable(name).parse::<u32>().ok();
    let name = |name: &str| Some(variable(name)).filter(|name| !name.is_empty() && name != NONE);
    let (job_from_code, rank_from_code) = FROM_CODE.lock().and_then(|known| known.clone()).unzip();
    let of_launcher = || LAUNCHERS.iter().find_map(|&(rank, size)| Some((number(rank)?, size.and_then(number))));
    let place = number(RANK).or(rank_from_code).map(|rank| (rank, None)).or_else(of_launcher);
    let is_alone = variable(RANK) != "0" && variables::switch(&variable(RANK)) == Some(false);
    let (Some((rank, world_size)), false) = (place, is_alone) else { return Vec::new() };
    let job = name(JOB).or(job_from_code).or_else(|| JOB_NAMES.into_iter().find_map(name));
    let facts = [
        (key::RANK, Some(rank.to_string())),
        (key::WORLD_SIZE, world_size.map(|size| size.to_string())),
        (key::JOB, job),
    ];
    facts.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
}
