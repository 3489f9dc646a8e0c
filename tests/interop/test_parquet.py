"""`convert --to parquet`, read by DuckDB and pyarrow, with the queries of the manual."""

import json
import re
import subprocess
import time
from pathlib import Path

import duckdb
import pyarrow.dataset
import pytest

MANUAL = (Path(__file__).parents[2] / "docs/sql.md").read_text()
TABLES = ["spans", "requests", "arguments", "samples", "labels", "profiles"]


def convert(command, path, folder):
    subprocess.run([command, "convert", path, "--to", "parquet", "-o", folder / "tables"], check=True)
    database = duckdb.connect()
    database.execute(f"set file_search_path = '{folder}'")
    database.execute(re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)[0])
    return database


def assert_agrees_with_summary(command, path, folder):
    summary = json.loads(subprocess.check_output([command, "summary", path, "--by", "name", "--json"]))
    database = convert(command, path, folder)
    rows = database.execute(
        "select plane, name || if(kind = 'lifetime', ' (lifetime)', ''), sum(calls), sum(duration_ns), sum(self_ns) from spans"
        " where plane like '/host:%' group by all"
    )
    found = {(plane, name): figures for plane, name, *figures in rows.fetchall()}
    hosts = [plane for plane in summary["planes"] if plane["name"].startswith("/host:")]
    expected = {(plane["name"], row["name"]): row for plane in hosts for row in plane["rows"]}
    assert expected
    assert found.keys() == expected.keys()
    for key, row in expected.items():
        rounding = row["count"] / 2
        times = [pytest.approx(row[figure] / 1000, abs=rounding) for figure in ("total_ps", "self_ps")]
        assert found[key] == [row["count"], *times], key
    events = database.execute(
        "select (from spans select count(*)) + (from samples select count(*) where kind = 'counter')"
    )
    assert events.fetchone() == (summary["hosts"][0]["events"],)


def test_the_spans_of_other_producers_add_up_to_the_summary(option, foreign_name, tmp_path):
    assert_agrees_with_summary(option("--command"), option("--foreign") / f"{foreign_name}.xplane.pb", tmp_path)


def test_the_spans_of_a_pytorch_trace_add_up_to_the_summary(option, tmp_path):
    assert_agrees_with_summary(option("--command"), option("--others") / "kineto_a100_alexnet.json.gz", tmp_path)


def test_pyarrow_reads_every_table_of_all_our_profiles_with_the_columns_that_the_manual_lists(option, tmp_path):
    command, logs = option("--command"), sorted(option("--profiles").glob("*/plugins"))
    # That one has 2 GiB, and its own test deletes it.
    logs.remove(option("--profiles") / "oversized/plugins")
    for folder in logs + logs[:1]:
        database = convert(command, folder.parent, tmp_path)
    files = [file for folder in logs for file in folder.glob("profile/*/*.xplane.pb")]
    assert database.execute("select count(*), count(distinct profile) from profiles").fetchone() == (len(files),) * 2
    for name in TABLES:
        table = pyarrow.dataset.dataset(tmp_path / "tables" / name).to_table()
        table.validate(full=True)
        assert (table.num_rows,) == database.execute(f"select count(*) from {name}").fetchone()
        section = MANUAL.split(f"### `{name}`")[1].split("\n#")[0]
        listed = [
            column
            for row in re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
            for column in re.findall(r"`(\w+)`", row)
        ]
        assert table.column_names == ["profile", *listed]
    orphans = "select count(*) from {} as own anti join spans on own.profile = spans.profile and own.{} = spans.span where own.{} is not null"
    for table, column in [("spans", "parent"), ("spans", "request"), ("arguments", "span"), ("samples", "span")]:
        assert database.execute(orphans.format(table, column, column)).fetchone() == (0,)
    kinds = database.execute("select distinct kind from samples").fetchall()
    assert {"allocation", "counter", "vital"} <= {kind for (kind,) in kinds}


def test_the_manuals_queries_count_each_span_of_overlapping_snapshots_once(option, tmp_path):
    for version, forward_ms in [("v1", 2), ("v2", 6)]:
        environment = {"TRACEWRIGHT_LABELS": f"model={version}"}
        subprocess.run([option("--fleet-program"), tmp_path / "logs", str(forward_ms)], env=environment, check=True)
    database = convert(option("--command"), tmp_path / "logs", tmp_path)
    assert database.execute("select count(*) from profiles").fetchone() == (6,)
    assert database.execute("select count(*) from requests where is_repeat").fetchone() == (2 * (10 + 20),)
    still_open = "select count(*), count(*) filter (not is_repeat) from spans where name = 'run' and is_clipped"
    assert database.execute(still_open).fetchone() == (6, 2)
    (start_ns,) = database.execute("select min(start_ns) from spans").fetchone()
    assert time.time() - 600 < start_ns / 1e9 < time.time()

    by_model, by_tenant, by_function = (
        database.execute(query).fetchall() for query in re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)[1:]
    )
    assert [(model, calls) for model, calls, _ in by_model] == [("v1", 30), ("v2", 30)]
    assert by_model[0][2] >= 2
    assert by_model[1][2] >= 6
    assert by_tenant[0][:3] == ("acme", "serve > lock", 6)
    assert by_tenant[0][3] >= 6 * 200
    assert by_function
    assert all(seconds > 0 for _, seconds in by_function)
