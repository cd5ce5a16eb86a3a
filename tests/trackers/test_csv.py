import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.processes import wait_until
from tests.trackers.setups import log_media, open_run, troubles
from tests.trackers.stores import csv_table

pytestmark = pytest.mark.slow


def without_times(directory):
    return [[step, *cells] for step, _, *cells in csv_table(directory)]


def test_late_columns_and_a_restart_leave_one_header_and_every_row(tmp_path):
    with open_run(tmp_path, "csv") as run:
        run.log({"loss": 0.1, "note": 'two\nlines, "quoted"\n'})
        wait_until(lambda: len(csv_table(tmp_path)) == 2)
        run.log({"loss": 0.2, "acc": 1 / 3})
    with open_run(tmp_path, "csv") as run:
        run.log({"lr": 3, "loss": 0.3}, 2)
    assert without_times(tmp_path) == [
        ["_step", "loss", "note", "acc", "lr"],
        ["0", "0.1", 'two\nlines, "quoted"\n', "", ""],
        ["1", "0.2", "", repr(1 / 3), ""],
        ["2", "0.3", "", "", "3"],
    ]


@pytest.mark.parametrize("torn", [b"1,17", b'1,17.5,"half of a\ntext\n'])
@pytest.mark.parametrize("late", [{}, {"late": 1}])
def test_a_torn_last_record_costs_that_record_alone(torn, late, tmp_path):
    with open_run(tmp_path, "csv") as run:
        run.log({"note": "a"}, 0)
    with open(tmp_path / "metrics.csv", "ab") as file:
        file.write(torn)
    with open_run(tmp_path, "csv") as run:
        run.log({"note": "b", **late}, 2)
    assert [row[:2] for row in without_times(tmp_path)] == [["_step", "note"], ["0", "a"], ["2", "b"]]


def test_text_and_names_stay_text_in_a_spreadsheet(tmp_path):
    escaped = [
        "=1+1",
        "+1",
        "-x",
        "@SUM(A1)",
        " =1",
        "\t1",
        "007",
        "1e5",
        "12:30",
        "2024-01-02",
        "50%",
        "TRUE",
        "'a",
    ]
    plain = ["warm", "3 of 5", "a=b"]
    with open_run(tmp_path, "csv") as run:
        for text in escaped + plain:
            run.log({"=name": text, "number": -1.5})
        run.log({"=name": "a;=1"})
    header, *rows, _ = without_times(tmp_path)
    assert header == ["_step", "'=name", "number"]
    assert [row[1:] for row in rows] == [[text, "-1.5"] for text in [f"'{text}" for text in escaped] + plain]
    assert '"a;=1"' in (tmp_path / "metrics.csv").read_text()


def test_media_become_statistics_and_descriptions(tmp_path):
    with open_run(tmp_path, "csv") as run:
        log_media(run)
    row = dict(zip(*csv_table(tmp_path), strict=True))
    assert (row["eval/digits"], row["attention"]) == ("image 4x6x3", "tensor float32 (2, 3)")
    assert [float(row[f"act.{key}"]) for key in ("min", "max", "mean", "std")] == [1, 4, 2, 1.5**0.5]


def test_options_are_reported_since_it_has_none(tmp_path, caplog):
    open_run(tmp_path, "csv", {"delimiter": ";"}).close()
    [message] = troubles(caplog)
    assert "the csv tracker takes no options; got delimiter" in message


TEXT = st.text("a\",\r\n';=\ufeff é", min_size=1, max_size=5)


@settings(max_examples=min(settings().max_examples, 2000))  # Each row opens a run.
@given(st.lists(st.dictionaries(TEXT, TEXT, min_size=1, max_size=3), min_size=1, max_size=3))
def test_any_text_comes_back_across_restarts(tmp_path_factory, rows):
    directory = tmp_path_factory.mktemp("csv")
    for step, row in enumerate(rows):
        with open_run(directory, "csv") as run:
            run.log(row, step)
    header, *table = [[cell.removeprefix("'") for cell in line[2:]] for line in csv_table(directory)]
    assert [{name: cell for name, cell in zip(header, line, strict=True) if cell} for line in table] == rows


def test_a_text_of_very_many_lines_survives_a_restart(tmp_path):
    text = 'a "quoted" line\n' * 400_000  # A search that began again at each line would take an hour.
    with open_run(tmp_path, "csv") as run:
        run.log({"note": text})
    with open_run(tmp_path, "csv") as run:
        run.log({"late": 1})
    content = (tmp_path / "metrics.csv").read_bytes()
    assert content.count(b"line") == 400_000 and content.endswith(b",,1\r\n")
