//! `incidents`, and what `report` and `slowest` say of a folder's incidents.

#[allow(dead_code)]
mod folder;
mod snapshots;

use std::process::Output;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use folder::{Folder, gzip};
use serde_json::{Value as Json, json};
use snapshots::{MILLI, Slow, Snapshot, slow, snapshot};
use tracewright_session::{FlightRecorder, Triggers};
use tracewright_traceme::{step, trace_me};

const MILLI_PS: u64 = 1000 * MILLI;

/// A recorder would get the spans of another test.
static RECORDER: Mutex<()> = Mutex::new(());

/// Each snapshot is a run in its host's own log folder.
fn folder_of(snapshots: &[(&str, Snapshot)]) -> Folder {
    let file = |(place, (host, snapshot)): (usize, &(&str, Snapshot))| {
        (format!("logs/{host}/plugins/profile/{place:03}_snapshot/{host}.xplane.pb"), snapshot.bytes())
    };
    let files: Vec<_> = snapshots.iter().enumerate().map(file).collect();
    Folder::with(&Vec::from_iter(files.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice()))))
}

fn groups(folder: &Folder) -> Vec<Json> {
    folder.json(&["incidents", "logs"])["groups"].as_array().unwrap().clone()
}

/// Each group's last span, its count and its worst member's milliseconds.
fn outline(groups: &[Json]) -> Vec<(&str, u64, u64)> {
    let mut all = Vec::new();
    for group in groups {
        let span = group["path"].as_array().unwrap().last().map_or("", |name| name.as_str().unwrap());
        all.push((span, group["count"].as_u64().unwrap(), group["worst"]["duration_ps"].as_u64().unwrap() / MILLI_PS));
    }
    all
}

fn notes(folder: &Folder, arguments: &[&str]) -> String {
    let Output { status, stderr, .. } = folder.command(arguments).output().unwrap();
    assert!(status.success());
    String::from_utf8(stderr).unwrap()
}

/// The entry that a group's command leads to.
fn explained(folder: &Folder, group: &Json) -> Json {
    let words: Vec<_> = group["explanation"]["command"].as_str().unwrap().split(' ').skip(1).collect();
    folder.json(&words)["slowest"][group["explanation"]["entry"].as_u64().unwrap() as usize].clone()
}

/// 24 incidents on two hosts, of which 18 are in one span for one tenant.
fn two_hosts() -> Vec<(&'static str, Snapshot)> {
    let of_one = |number: u64| {
        let first = 10 * number + 1;
        let lookups = (first..first + 3).map(|id| slow(id, 300 + id, "lookup", "acme"));
        let other = slow(first + 3, 500 + number, "decode", ["acme", "globex", "initech"][number as usize % 3]);
        (["a", "b"][number as usize % 2], snapshot(number % 2, number / 2, lookups.chain([other])))
    };
    (0..6).map(of_one).collect()
}

#[test]
fn incidents_are_grouped_by_path_with_what_sets_them_apart_and_a_command_for_the_worst() {
    let folder = folder_of(&two_hosts());
    let groups = groups(&folder);
    assert_eq!(outline(&groups), [("lookup", 18, 353), ("decode", 6, 505)]);
    assert_eq!(groups[0]["path"], json!(["request", "lookup"]));
    assert_eq!([&groups[0]["in_common"], &groups[1]["in_common"]], [&json!([["tenant", "acme"]]), &json!([])]);
    for group in &groups {
        let entry = explained(&folder, group);
        assert_eq!((&entry["duration_ps"], &entry["cause"]), (&group["worst"]["duration_ps"], &json!("computing")));
        assert_eq!((&group["cause"], &group["path"]), (&entry["cause"], &entry["culprit"]["path"]));
    }
    let text = folder.text(&["incidents", "logs"]);
    let expected = "\
24 incidents in 6 profiles of 2 hosts, from 2026-01-01 00:00:01 to 00:00:54 UTC.

18 incidents in request > lookup: 5.89 s, 66.1% of all incidents' time
when: from 2026-01-01 00:00:01 to 00:00:53 UTC
usual cause: computing, in 5 of 5 analysed
in common: tenant = acme, in 18 of 18, against 6 of 24 ordinary requests
worst: 353 ms on b, at 2026-01-01 00:00:53 UTC
  tracewright slowest logs/b/plugins/profile/005_snapshot/b.xplane.pb --root request --step 22
";
    assert!(text.starts_with(expected), "{text}");
}

#[test]
fn a_narrow_terminal_wraps_all_but_the_commands() {
    let output = folder_of(&two_hosts()).command(&["incidents", "logs"]).env("COLUMNS", "50").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let long: Vec<_> = text.lines().filter(|line| line.len() > 50).collect();
    assert!(long.len() == 2 && long.iter().all(|line| line.starts_with("  tracewright slowest")), "{text}");
}

#[test]
fn an_incident_counts_once_in_its_best_version_whichever_file_comes_first() {
    let (early, ended) = (slow(1, 300, "lookup", "acme"), slow(2, 9000, "lock", "acme"));
    let hang = Slow { millis: 2000, is_open: true, ..ended.clone() };
    let mut all = [
        snapshot(1, 0, [Slow { has_path: false, ..early.clone() }]),
        snapshot(1, 0, [hang.clone(), early.clone()]),
        snapshot(1, 0, [hang.clone(), early.clone()]),
        snapshot(1, 1, [Slow { has_path: false, ..ended }]),
        // Another recording uses the same ids, and its hang never ends.
        snapshot(2, 0, [hang, early]),
    ]
    .map(|snapshot| ("a", snapshot));
    for _ in 0..2 {
        let folder = folder_of(&all);
        let groups = groups(&folder);
        assert_eq!(outline(&groups), [("lock", 2, 9000), ("lookup", 2, 300)]);
        assert_eq!(groups[0]["hangs"], 1);
        assert_eq!(explained(&folder, &groups[0])["duration_ps"], 9000 * MILLI_PS);
        assert_eq!(folder.json(&["incidents", "logs", "logs/a", "./logs"])["profiles"], 5);
        all.reverse();
    }
}

#[test]
fn incidents_that_were_only_counted_or_have_no_path_are_the_last_group() {
    let (listed, pathless) = (slow(1, 300, "lookup", "acme"), Slow { has_path: false, ..slow(2, 50, "x", "acme") });
    let folder = folder_of(&[
        ("a", Snapshot { unlisted: 40, ..snapshot(1, 0, [listed.clone()]) }),
        // A later list of that stretch has dropped the first incident, and so counts it among the unlisted.
        ("a", Snapshot { unlisted: 71, ..snapshot(1, 0, [pathless]) }),
        ("a", Snapshot { unlisted: 5, ..snapshot(1, 1, []) }),
    ]);
    let groups = groups(&folder);
    assert_eq!(Vec::from_iter(outline(&groups).iter().map(|group| (group.0, group.1))), [("lookup", 1), ("", 76)]);
    assert_eq!((&groups[1]["unlisted"], &groups[1]["worst"]["is_lower_bound"]), (&json!(75), &json!(true)));
    assert!(folder.text(&["incidents", "logs"]).contains("76 incidents with no known path"));
}

#[test]
fn the_command_is_for_the_worst_member_that_has_its_spans_in_any_file() {
    let (worst, next) = (slow(1, 900, "lookup", "acme"), slow(2, 300, "lookup", "acme"));
    let overwritten = snapshot(1, 0, [next, Slow { has_events: false, ..worst.clone() }]);
    let folder = folder_of(&[("a", overwritten.clone())]);
    assert_eq!(explained(&folder, &groups(&folder)[0])["duration_ps"], 300 * MILLI_PS);
    assert!(folder.text(&["incidents", "logs"]).contains("its spans were not kept, so this shows one of 300 ms"));

    let folder = folder_of(&[("a", overwritten), ("a", snapshot(1, 0, [worst]))]);
    assert_eq!(explained(&folder, &groups(&folder)[0])["duration_ps"], 900 * MILLI_PS);
}

#[test]
fn a_label_or_a_host_is_in_common_only_if_other_processes_lack_it() {
    let on = |recording: u64, saves: u64, version, span: &str| Snapshot {
        labels: vec![("version", version), ("region", "eu")],
        ..snapshot(recording, saves, [slow(saves + 1, 300, span, ["acme", "globex", "initech"][saves as usize % 3])])
    };
    let mut all = vec![("a", on(1, 0, "1", "decode")), ("b", on(2, 0, "1", "decode"))];
    all.extend((0..9).map(|saves| ("c", on(3, saves, "2", "lookup"))));
    let groups = groups(&folder_of(&all));
    assert_eq!(groups[0]["in_common"], json!([["host", "c"], ["version", "2"]]));
    assert_eq!(groups[1]["in_common"], json!([]));
}

#[test]
fn the_triggers_of_an_earlier_releases_snapshots_count_once_each() {
    let old = |slow: Slow| ("a", Snapshot { is_old: true, ..snapshot(0, 0, [slow]) });
    let ended = slow(1, 9000, "lock", "acme");
    let mut all = vec![old(Slow { millis: 2000, is_open: true, ..ended.clone() }), old(ended.clone()), old(ended)];
    all.extend((20..24).map(|id| old(slow(id, 300, "lookup", "globex"))));
    let folder = folder_of(&all);
    let groups = groups(&folder);
    assert_eq!(outline(&groups), [("lock", 1, 9000), ("lookup", 4, 300)]);
    assert_eq!((&groups[1]["cause"], &groups[1]["in_common"]), (&json!("computing"), &json!([["tenant", "globex"]])));
    assert_eq!(explained(&folder, &groups[0])["duration_ps"], 9000 * MILLI_PS);

    let released = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");
    let paths = folder.json(&["incidents", released])["groups"].as_array().unwrap().clone();
    assert_eq!(outline(&paths), [("await reply", 1, 1098), ("load weights", 1, 601)]);
}

#[test]
fn a_crash_is_an_incident_of_the_span_that_was_open_beside_those_that_its_ring_lists() {
    let ring = |recording: u64| {
        let dying = Slow { is_open: true, ..slow(10 + recording, 5, "parse", "initech") };
        Snapshot { is_recovered: true, ..snapshot(recording, 0, [dying, slow(1, 300, "lookup", "acme")]) }
    };
    let folder = folder_of(&[("a", ring(1)), ("a", ring(1)), ("a", ring(2)), ("a", ring(3))]);
    let groups = groups(&folder);
    assert_eq!(outline(&groups), [("lookup", 3, 300), ("parse", 3, 5)]);
    assert_eq!((&groups[1]["crashes"], &groups[1]["in_common"]), (&json!(3), &json!([["tenant", "initech"]])));
    let words: Vec<_> = groups[1]["crash_command"].as_str().unwrap().split(' ').skip(1).collect();
    assert!(folder.text(&words).contains("in request > parse"));
    assert!(folder.text(&["incidents", "logs"]).starts_with("6 incidents (3 crashes) in 4 profiles"));
}

#[test]
fn further_groups_are_rows_of_a_table_except_for_a_crash() {
    let spans = (1..=12).map(|id| slow(id, 1000 - id, &format!("span{id}"), "acme"));
    let dying = Slow { is_open: true, ..slow(20, 5, "parse", "acme") };
    let crash = Snapshot { is_recovered: true, ..snapshot(2, 0, [dying]) };
    let text = folder_of(&[("a", snapshot(1, 0, spans)), ("a", crash)]).text(&["incidents", "logs"]);
    let (told, table) = text.split_once("4 other groups").unwrap();
    assert!(told.contains("1 incident in request > parse (1 crash)") && table.contains("request > span12"), "{text}");
}

#[test]
fn a_file_that_cannot_be_read_gets_a_note_and_the_rest_are_counted() {
    let file = snapshot(1, 0, [slow(1, 300, "lookup", "acme")]).bytes();
    let other = gzip(&snapshot(2, 0, [slow(1, 400, "lookup", "acme")]).bytes());
    let folder = Folder::with(&[
        ("logs/good.xplane.pb", &file),
        ("logs/deep/packed.xplane.pb.gz", &other),
        ("logs/cut.xplane.pb", &file[..file.len() / 3]),
        ("logs/empty.xplane.pb", b""),
        ("logs/page.xplane.pb", b"<!DOCTYPE html><html></html>"),
    ]);
    assert_eq!(outline(&groups(&folder)), [("lookup", 2, 400)]);
    let notes = notes(&folder, &["incidents", "logs"]);
    assert!(notes.lines().count() == 3 && notes.contains("left out: logs/cut.xplane.pb: it is cut short"), "{notes}");
    assert!(folder.refusal(&["incidents", "logs/empty.xplane.pb"]).contains("empty.xplane.pb: "));
    assert!(folder.refusal(&["incidents", "logs", "nowhere"]).contains("nowhere: "));
}

#[test]
fn no_incidents_is_a_sentence_and_no_error() {
    let folder = folder_of(&[("a", snapshot(1, 0, [])), ("a", Snapshot { is_old: true, ..snapshot(0, 0, []) })]);
    let sentence = "No incidents: there is no slow request, hang or crash in 2 profiles.\n";
    assert_eq!((folder.text(&["incidents", "logs"]).as_str(), groups(&folder).len()), (sentence, 0));
    assert!(!folder.text(&["report", "logs", "-o", "-"]).contains("Incidents"));
    assert_eq!(Folder::with(&[]).text(&["incidents", "."]), "No incidents: there is no profile here.\n");
}

#[test]
fn the_report_of_a_folder_leads_with_the_words_of_the_text() {
    let folder = folder_of(&two_hosts());
    let page = folder.text(&["report", "logs", "-o", "-"]);
    let lead = page.split_once("The newest run").unwrap().0.replace("&gt;", ">");
    let words: String = lead.split('<').map(|piece| piece.split_once('>').map_or("", |(_, text)| text)).collect();
    let [words, text] = [words, folder.text(&["incidents", "logs"])].map(|text| text.replace(' ', ""));
    for line in text.lines() {
        assert!(words.contains(line), "{line}");
    }
}

#[test]
fn markdown_and_the_report_have_no_private_text_and_no_markup_of_a_users() {
    let private = |id: u64| {
        let mut slow = slow(id, 300, "<b>load</b> /home/ana/w.bin", "<i>@team");
        slow.arguments.extend([("prompt", "my chest hurts".into()), ("plan", "*gold*".into())]);
        slow.arguments.extend((id <= 4).then(|| ("user", "alice".into())));
        slow
    };
    let labelled = Snapshot { labels: vec![("weights", "/home/ana/v2.bin")], ..snapshot(1, 0, (1..=5).map(private)) };
    let folder = folder_of(&[("a", labelled), ("a", snapshot(2, 0, []))]);
    let logs = folder.path("logs").display().to_string();
    for command in [&["incidents", &logs, "--markdown"][..], &["report", &logs, "-o", "-"]] {
        let (shared, whole) = (folder.text(command), folder.text(&[command, &["--all-text"]].concat()));
        for text in ["my chest hurts", "alice", "team", "/home/ana/w.bin", "/home/ana/v2.bin", &logs] {
            assert!(!shared.contains(text) && whole.contains(text), "{command:?}: {text}");
        }
        for text in
            ["gold", "prompt = (withheld)", "…/v2.bin", "slowest logs/a/plugins/profile/000_snapshot/a.xplane.pb"]
        {
            assert!(shared.contains(text), "{command:?}: {text}");
        }
        assert!(!whole.contains("<b>load") && !whole.contains("<i>@"));
    }
}

#[test]
fn slowest_says_when_a_worse_incident_is_in_another_run() {
    let with = |millis: [u64; 2]| {
        let run = |saves: u64| ("a", snapshot(1, saves, [slow(10 * saves + 1, millis[saves as usize], "x", "acme")]));
        notes(&folder_of(&[run(0), run(1)]), &["slowest", "logs"])
    };
    let note = with([900, 300]);
    assert!(note.contains("a worse incident, of 900 ms, is in another run: logs/a/plugins/profile/000_"), "{note}");
    assert_eq!([with([300, 900]), with([300, 300])], ["", ""]);
}

#[test]
fn snapshots_that_a_program_saved_itself_are_ordered_by_when_they_were_taken() {
    // Both start at one moment, and the later one's name comes first.
    let [later, earlier] = [20, 10].map(|id| snapshot(1, 0, [slow(id, 300, "x", "acme")]).bytes());
    let folder = Folder::with(&[
        ("logs/2026_01_01_00_00_00/a.xplane.pb", &later),
        ("logs/2026_01_01_00_00_01/a.xplane.pb", &earlier),
    ]);
    assert_eq!(folder.json(&["slowest", "logs"])["run"], "logs/2026_01_01_00_00_00");
}

#[test]
fn a_recorders_incidents_are_all_counted_and_the_worst_is_explained_after_its_ring_has_moved_on() {
    let (_turn, folder) = (RECORDER.lock().unwrap(), Folder::with(&[]));
    let triggers = Triggers::saving_in(folder.path("logs"))
        .slow_span("request", Duration::from_millis(20))
        .min_interval(Duration::from_secs(3600))
        .hang_factor(0);
    let recorder = FlightRecorder::builder().memory_budget(256 << 10).triggers(triggers).start().unwrap();
    for number in 0..2000_u64 {
        let _request = step!("request", number, tenant = ["acme", "globex", "initech"][number as usize % 3]);
        for _ in 0..50 {
            let _layer = trace_me!("layer");
        }
        if (100..700).contains(&number) && number % 99 == 3 {
            let _stall = trace_me!("stall");
            thread::sleep(Duration::from_millis(if number == 300 { 390 } else { 200 }));
        }
    }
    // A program's own snapshot lists the incidents that the next one does.
    recorder.snapshot().unwrap().save(folder.path("logs")).unwrap();
    recorder.trigger("the test asked");
    drop(recorder);

    let groups = groups(&folder);
    let stalls = groups.iter().find(|group| group["path"] == json!(["request", "stall"])).unwrap();
    assert_eq!((&stalls["count"], &stalls["in_common"]), (&json!(7), &json!([["tenant", "acme"]])));
    let entry = explained(&folder, stalls);
    // The list and the spans have the duration by different readings of the clocks.
    let [shown, worst] = [&entry, &stalls["worst"]].map(|request| request["duration_ps"].as_u64().unwrap());
    assert!(shown.abs_diff(worst) < worst / 100 && entry["culprit"]["path"] == stalls["path"], "{stalls}");
}

#[test]
fn a_request_that_the_newest_run_has_kept_is_no_worse_incident_and_its_reason_is_no_warning() {
    let (_turn, folder) = (RECORDER.lock().unwrap(), Folder::with(&[]));
    let (saved, saves) = mpsc::channel();
    let triggers = Triggers::saving_in(folder.path("logs"))
        .slow_span("request", Duration::from_millis(300))
        .min_interval(Duration::ZERO)
        .on_save(move |_| _ = saved.send(()));
    let recorder = FlightRecorder::builder().triggers(triggers).start().unwrap();
    for number in 0..10_u64 {
        let _request = step!("request", number);
        thread::sleep(Duration::from_millis(if number == 9 { 400 } else { 0 }));
    }
    saves.recv().unwrap();
    recorder.trigger("the test asked");
    drop(recorder);

    assert_eq!(notes(&folder, &["slowest", "logs"]), "");
    let text = folder.text(&["slowest", "logs"]);
    assert!(text.contains("slow 1: request 9 took") && text.contains("note: This snapshot was saved"), "{text}");
    let said = notes(&folder, &["convert", "logs", "--to", "perfetto", "-o", "out.pftrace"]);
    assert!(said.starts_with("note: This snapshot was saved"), "{said}");
}
