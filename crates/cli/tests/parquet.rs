//! The files of `convert --to parquet`. `cargo xtask interop` reads their content with DuckDB and pyarrow.

#[allow(dead_code)]
mod folder;

use std::fs::{self, File};
use std::time::Instant;

use folder::Folder;
use parquet::file::reader::{FileReader, SerializedFileReader};
use tracewright_xplane::SpaceBuilder;

fn profile(spans: u64) -> Vec<u8> {
    let (mut builder, mut file) = (SpaceBuilder::new(Instant::now()), Vec::new());
    for n in 0..spans {
        builder.host_plane().line(0, "main").add_event("matmul", 10 * n..10 * n + 5, [("m", n.into())]);
    }
    builder.finish(Instant::now()).write_to(&mut file).unwrap();
    file
}

fn rows(folder: &Folder, table: &str) -> i64 {
    let files = fs::read_dir(folder.path("tables").join(table)).unwrap().map(|entry| File::open(entry.unwrap().path()));
    files.map(|file| SerializedFileReader::new(file.unwrap()).unwrap().metadata().file_metadata().num_rows()).sum()
}

#[test]
fn every_run_and_host_is_there_once_however_often_it_is_converted() {
    let (same, other) = (profile(3), profile(4));
    let files = [("logs/1/a.xplane.pb", &*same), ("logs/1/b.xplane.pb", &same), ("logs/2/a.xplane.pb", &other)];
    let folder = Folder::with(&[&files[..], &[("logs/copy of 1/a.xplane.pb", &same)]].concat());
    for path in ["logs/2", "logs"] {
        folder.text(&["convert", path, "--to", "parquet", "-o", "tables"]);
    }
    let output = folder.command(&["convert", "logs", "--to", "parquet", "-o", "tables"]).output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("profiles written to tables: 3"));
    assert_eq!(["profiles", "spans", "arguments", "requests"].map(|table| rows(&folder, table)), [3, 10, 10, 0]);
}

#[test]
fn a_damaged_file_is_named_and_costs_the_others_nothing() {
    let whole = profile(3);
    let folder = Folder::with(&[("logs/a.xplane.pb", &whole[..40]), ("logs/b.xplane.pb", &whole)]);
    let output = folder.command(&["convert", "logs", "--to", "parquet", "-o", "tables"]).output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("left out: logs/a.xplane.pb"));
    assert_eq!((output.status.code(), rows(&folder, "spans")), (Some(2), 3));
    for target in ["-", "logs/b.xplane.pb"] {
        assert!(folder.refusal(&["convert", "logs", "--to", "parquet", "-o", target]).contains("a folder of tables"));
    }
}
