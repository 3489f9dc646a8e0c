use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use tracewright_analysis::convert;
use tracewright_process::internal::private_file;
use tracewright_record::internal::keys::family::JOINED;
use tracewright_xplane::Space;
use tracewright_xplane::internal::fact;

use crate::discover::Run;
use crate::progress::Progress;
use crate::{discover, load, output, parquet, terminal};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    tracewright convert logs --to perfetto -o trace.pftrace\n  \
                         tracewright convert logs --to parquet -o tables")]
pub struct Arguments {
    #[arg(value_name = "PATH", required = true, help = super::PATH_HELP, value_parser = super::local_path())]
    paths: Vec<PathBuf>,
    /// The format to write
    #[arg(long, value_enum, value_name = "FORMAT")]
    to: Format,
    /// The file to write, or - for standard output. For Parquet it is a folder
    #[arg(short, long, value_name = "OUT", value_parser = super::local_path())]
    output: PathBuf,
    /// For Parquet: take the spans of this name as the requests [default: request, or else the steps]
    #[arg(long, value_name = "NAME")]
    root: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// Perfetto's protobuf, for ui.perfetto.dev
    Perfetto,
    /// Chrome's trace-event JSON
    Chrome,
    /// An SVG, for a browser
    #[cfg(feature = "flamegraph")]
    Flamegraph,
    /// Functions and memory, for Go's pprof
    Pprof,
    /// One host's uncompressed XSpace, for XProf
    Xspace,
    /// Tables for DuckDB, Spark or Trino, of every run and host under the path
    Parquet,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let progress = Progress::start();
    if arguments.to == Format::Parquet {
        let runs = match &arguments.paths[..] {
            paths if paths.len() > 1 && !paths.iter().all(|path| path.is_dir()) => {
                vec![discover::newest_run(paths, &progress)?]
            }
            paths => paths
                .iter()
                .map(|path| discover::runs(path, &progress))
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect(),
        };
        return parquet::write(&runs, arguments.root.as_deref(), &arguments.output, progress);
    }
    ensure!(arguments.root.is_none(), "--root applies only to --to parquet");
    let run = discover::newest_run(&arguments.paths, &progress)?;
    let (source, hosts) = (run.path.display(), run.hosts.len());
    ensure!(
        arguments.to != Format::Xspace || hosts == 1,
        "{source}: it has {hosts} hosts and an XSpace holds one; name a file"
    );
    let mut spaces = spaces(&run, arguments.to, &progress)?;
    if arguments.to == Format::Xspace {
        // An imported trace can be larger than XProf opens.
        spaces[0].drop_shortest_events(Space::MAX_FILE_BYTES);
    }

    let target = arguments.output.display().to_string();
    let write = |out: &mut dyn Write| write_as(arguments.to, &spaces, progress.writing(&target, out));
    let notes = output::write(&arguments.output, std::slice::from_ref(&run), private_file(), write);
    let notes = notes.with_context(|| format!("cannot convert {source} to {target}"))?;
    drop(progress);
    for note in &notes {
        terminal::tell(&format!("{}: {note}", terminal::label_of(note)));
    }
    if !spaces.iter().any(load::has_events) {
        terminal::tell(&format!("warning: {source} holds no events."));
    }
    Ok(())
}

/// A timeline has a profile for each process, which its viewer shows as one. Any other format has one for each host.
fn spaces(run: &Run, format: Format, progress: &Progress) -> Result<Vec<Space>> {
    let mut named = Vec::new();
    for host in &run.hosts {
        if host.files.len() == 1 || ![Format::Perfetto, Format::Chrome].contains(&format) {
            let space = load::host(host, progress)?;
            fact(&space, JOINED)
                .iter()
                .flat_map(|notes| notes.lines())
                .for_each(|note| progress.tell(&format!("note: {note}")));
            named.push((host.name.clone(), space));
            continue;
        }
        let family = load::family(host, progress)?;
        family.notes().iter().for_each(|note| progress.tell(&format!("note: {note}")));
        let prefix = if run.hosts.len() > 1 { format!("{}, ", host.name) } else { String::new() };
        named.extend(family.into_processes()?.into_iter().map(|(title, space)| (format!("{prefix}{title}"), space)));
    }
    // As in XProf, a host is named by its file.
    if named.len() > 1 {
        named.iter_mut().for_each(|(name, space)| space.set_host_name(&*name));
    }
    Ok(named.into_iter().map(|(_, space)| space).collect())
}

fn write_as(format: Format, hosts: &[Space], out: impl Write) -> io::Result<Vec<String>> {
    match format {
        Format::Perfetto => convert::perfetto(hosts, out),
        Format::Chrome => convert::chrome(hosts, out),
        #[cfg(feature = "flamegraph")]
        Format::Flamegraph => convert::flamegraph(hosts, out),
        Format::Pprof => {
            let mut compressed = GzEncoder::new(out, Compression::default());
            let notes = convert::pprof(hosts, &mut compressed)?;
            compressed.finish()?.flush().map(|()| notes)
        }
        Format::Parquet => unreachable!("it is no single file, and is written elsewhere"),
        Format::Xspace => hosts[0].write_to(BufWriter::new(out)).map(|()| hosts[0].warnings().into()),
    }
}
