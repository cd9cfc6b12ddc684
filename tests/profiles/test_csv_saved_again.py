"""Real recordings, saved again as spreadsheets do, or broken."""

import csv
import gzip

import pytest
from support.csv_profiles import candidates, profile_file, read_csv_profile, rows_of, save

from gfxlens.errors import InputError

# A recording of each reader, and one of its columns of whole numbers.
SAMPLES = {
    "rocprofv3_csv/sdk_docs_2025_08/kernel_trace.csv": "Grid_Size_X",
    "rocprofv3_csv/sdk_docs_2025_08/counter_collection.csv": "Grid_Size",
    "rocprof_compute/vcopy_MI350/pmc_perf.csv": "Grid_Size",
    "rocprof_v1/laplacian_series_kernel1/results.csv": "grd",
    "rocprofv3_csv/mi350x_flydsl_softmax/discover_kernel_stats.csv": "Calls",
}


def decimal_commas(rows):
    return [[cell.replace(".", ",") if cell[:1].isdigit() else cell for cell in row] for row in rows]


def gzipped(path, rows):
    path.write_bytes(gzip.compress(save(path, rows).read_bytes()))


FORMS = {
    "bom and crlf": lambda path, rows: save(path, rows, encoding="utf-8-sig", lineterminator="\r\n"),
    "cr": lambda path, rows: save(path, rows, lineterminator="\r"),
    "semicolons": lambda path, rows: save(path, decimal_commas(rows), delimiter=";"),
    "tabs": lambda path, rows: save(path, rows, delimiter="\t"),
    "quoted": lambda path, rows: save(path, rows, quoting=csv.QUOTE_ALL),
    "blank rows": lambda path, rows: save(path, [*rows[:2], [], [""] * len(rows[0]), *rows[2:], []]),
    "title": lambda path, rows: save(path, [["Run of Tuesday", "", "", "", ""], [], *rows]),
    "spaced header": lambda path, rows: save(path, [[f" {name} " for name in rows[0]], *rows[1:]]),
    "index column": lambda path, rows: save(path, [[number or "", *row] for number, row in enumerate(rows)]),
    "no last newline": lambda path, rows: path.write_bytes(save(path, rows).read_bytes().rstrip()),
    "gzip": gzipped,
}


@pytest.fixture(params=SAMPLES)
def sample(request, shared):
    rows = rows_of(shared / "profiles" / request.param)[:8]
    return rows, rows[0].index(SAMPLES[request.param])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run [1].csv"


def facts(path):
    profile = read_csv_profile(path)
    return profile.dispatches.rows(), profile.totals.rows(), profile.gpus, profile.is_counter_pass, profile.notes


@pytest.mark.parametrize("form", FORMS)
def test_another_form_gives_the_same_profile(sample, path, form):
    clean = facts(save(path, sample[0]))
    FORMS[form](path, sample[0])
    assert facts(path) == clean


def test_a_header_alone(sample, path):
    with pytest.raises(InputError, match="no dispatches"):
        read_csv_profile(save(path, sample[0][:1]))


def test_a_missing_column(sample, path):
    rows, column = sample
    with pytest.raises(InputError, match=f"column {rows[0][column]} is missing"):
        read_csv_profile(save(path, [row[:column] + row[column + 1 :] for row in rows]))


@pytest.mark.parametrize(("text", "delimiter"), [("#REF!", ","), ("1,024", ","), ("1.000", ";"), ("-4", ",")])
def test_text_in_a_number(sample, path, text, delimiter):
    rows, column = sample
    rows[2][column] = text
    with pytest.raises(InputError, match=f"row 3 has '{text}' for {rows[0][column]}"):
        read_csv_profile(save(path, rows, delimiter=delimiter))


@pytest.mark.parametrize("recase", [str.lower, str.upper, str.title])
def test_counters_under_a_header_in_another_case(shared, path, recase):
    rows = rows_of(shared / "profiles/rocprof_compute/vcopy_MI300X_A1/pmc_perf.csv")
    clean = read_csv_profile(save(path, rows)).counters.rows()
    assert read_csv_profile(save(path, [list(map(recase, rows[0])), *rows[1:]])).counters.rows() == clean


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("rocprof_compute/vcopy_MI350/pmc_perf.csv", "SQ_WAVES"),
        ("rocprofv3_csv/sdk_docs_2025_08/counter_collection.csv", "Counter_Value"),
    ],
)
def test_a_counter_may_be_unknown_but_not_formatted(shared, path, name, column):
    rows = rows_of(shared / "profiles" / name)[:8]
    rows[2][rows[0].index(column)] = "N/A"
    assert len(read_csv_profile(save(path, rows)).counters)
    for text in ("16,384", "16.384,5", "\uff11\uff0e\uff15"):
        rows[2][rows[0].index(column)] = text
        with pytest.raises(InputError, match=f"has '{text}' for {column}"):
            read_csv_profile(save(path, rows))


def test_a_cut_within_the_last_row(sample, path):
    content = save(path, sample[0]).read_bytes()
    first, last = content.rindex(b"\n", 0, -1) + 2, content.rindex(b",")
    for end in [*range(first, last, (last - first) // 12), last + 1]:
        path.write_bytes(content[:end])
        with pytest.raises(InputError, match="cut off"):
            read_csv_profile(path)


def test_a_cut_within_the_last_timestamp(shared, path):
    path.write_bytes((shared / "profiles/rocprof_compute/vcopy_MI200/pmc_perf.csv").read_bytes()[:-5])
    with pytest.raises(InputError, match="cut off"):
        read_csv_profile(path)


def test_a_total_row_is_not_a_kernel(shared, path):
    rows = rows_of(shared / "profiles/rocprof_v1/laplacian_series_kernel1/results.stats.csv")
    profile = read_csv_profile(save(path, [*rows, ["Summe", 1004, 2648556655, "", 100]]))
    assert profile.totals["calls"].sum() == 1004
    assert "sum of the others" in profile.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        'COLUMNS = ["Agent_Id", "Kernel_Name", "Start_Timestamp", "TotalDurationNs"]\n',
        'NAMES = [\n    "Agent_Id",\n    "Kernel_Name",\n    "Start_Timestamp",\n]\n',
        "# Output\n\n| Kernel_Name | Start_Timestamp | TotalDurationNs |\n",
        "[info] sorting by KernelName, queue-id, wgr, then TotalDurationNs\n",
    ],
)
def test_text_that_mentions_columns_is_not_claimed(path, text):
    path.write_text(text)
    assert candidates(profile_file(path)) == []
