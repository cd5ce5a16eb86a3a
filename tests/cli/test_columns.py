"""`cfgutil runs` with steps, statistics, the columns about a run, labels and a class."""

import contextvars
import json
import math

import pytest

import cfgutil
from cfgutil._folders import Bucket, open_folder, surveying
from cfgutil._run.read.stored_run import StoredRun
from tests.buckets import gate_of
from tests.cli.conftest import write_run

pytestmark = pytest.mark.slow


def table(command, *flags):
    outcome = command("runs", "runs", *flags, "--json")
    assert outcome.status == 0, outcome.err
    return outcome.json()


def names(command, *flags):
    return "".join(run["name"] for run in table(command, *flags))


def revise(directory, **fields):
    file = directory / "run_info.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


def test_the_mean_and_the_steps_of_the_extremes(command, tmp_path):
    write_run(tmp_path / "runs/a", loss={0: 4.0, 10: 1.0, 20: 1.0, 30: 6}, text=["x"])
    write_run(tmp_path / "runs/b", loss={0: 2.0, 10: math.nan, 20: 0.5})
    a, b = table(
        command, *(f"--metric=loss:{each}" for each in ("avg", "argmin", "argmax")), "--metric=text:avg"
    )
    assert a["metrics"] == {"loss:avg": 3.0, "loss:argmin": 10, "loss:argmax": 30}
    assert b["metrics"] == {"loss:avg": "NaN", "loss:argmin": 20, "loss:argmax": 0}
    assert names(command, "--sort", "l*:argmin", "--reverse") == "ba"
    assert names(command, "--where", "loss:avg<5") == "a"


@pytest.mark.parametrize(
    ("steps", "means", "last_steps"),
    [
        ("2:", [3.5, 2.5], [5, 3]),
        (":2", [1.0, 1.0], [2, 2]),
        ("-2:", [4.5, 2.5], [5, 3]),
        ("1:-2", [2.5, 1.5], [4, 2]),
        ("4", [4.0, None], [4, None]),
    ],
)
def test_only_the_given_steps_count(command, tmp_path, steps, means, last_steps):
    for name, count in (("a", 6), ("b", 4)):
        write_run(tmp_path / "runs" / name, loss=[float(step) for step in range(count)])
    runs = table(command, "--steps", steps, "--metric", "loss:avg", "--metric", "loss:max")
    assert [run["metrics"].get("loss:avg") for run in runs] == means
    assert [run["metrics"].get("loss:max") for run in runs] == [run["step"] for run in runs] == last_steps
    history = cfgutil.to_frame("runs", history=True, steps=steps)
    assert history.groupby("run")["loss"].mean().tolist() == [mean for mean in means if mean]


def test_steps_count_back_from_the_run_s_last_and_not_from_the_metric_s(command, tmp_path):
    write_run(tmp_path / "runs/a", early={0: 1.0, 5: 2.0}, loss={90: 3.0, 100: 4.0})
    assert table(command, "--steps=-20:")[0]["metrics"] == {"loss": 4.0}
    assert cfgutil.to_frame("runs", steps=slice(5, 90)).iloc[0][["early", "loss"]].tolist() == [2.0, 3.0]


def test_steps_that_leave_no_point_are_named(command, tmp_path):
    write_run(tmp_path / "runs/a", early={0: 1.0}, loss={90: 3.0})
    status, _, err = command("runs", "runs", "--steps", "50:", "--sort", "early:min")
    assert status == 2 and "no run has the metric early:min in the steps 50:" in err
    assert command("runs", "runs", "--steps", "50:").err == ""
    err = command("runs", "runs", "--steps", "100:200").err
    assert "no run has a point in the steps 100:200; the highest step is 90" in err


def test_only_a_metric_takes_a_statistic(command, tmp_path):
    write_run(tmp_path / "runs/a", {"lr": 0.1}, loss=[1.0])
    for name in ("lr", "step", "duration"):
        assert (
            f"only a metric takes :avg, and {name} is none"
            in command("runs", "runs", f"--sort={name}:avg").err
        )


def test_a_long_run_is_read_a_few_metrics_at_a_time(command, tmp_path, monkeypatch):
    def outputs():
        return command("show", "runs/a"), command("runs", "runs", "--steps", "1:", "--metric", "*:avg")

    write_run(tmp_path / "runs/a", **{name: [0.0, 1.0, ord(name)] for name in "abcde"})
    expected, asked, curves = outputs(), [], StoredRun.curves
    monkeypatch.setattr("cfgutil._run.read.stored_run._POINTS_AT_ONCE", 6)
    monkeypatch.setattr(StoredRun, "curves", lambda *a: asked.append("".join(a[1])) or curves(*a))
    assert outputs() == expected
    assert set(asked) == {"ab", "cd", "e"}


@pytest.mark.parametrize("steps", ["", "a:", "1:2:3", "1.5:", "9:3"])
def test_steps_that_cannot_be_meant_are_refused(command, sweep, steps):
    status, _, err = command("runs", "runs", f"--steps={steps}")
    assert status == 2 and "such as 1000:" in err


def test_runs_are_found_by_when_they_started_and_how_long_they_took(command, sweep, tmp_path):
    for name, day, minutes in (("a", 3, 30), ("b", 1, 20), ("c", 2, 10)):
        start = f"2026-03-0{day}T14:"
        revise(
            tmp_path / "runs" / name, started=f"{start}00:00.000000Z", ended=f"{start}{minutes}:00.000000Z"
        )
    assert names(command, "--sort", "started") == "bca"
    assert names(command, "--sort", "duration") == "cba"
    for text, expected in {
        "started=2026-03-02": "c",
        "started>2026-03-02": "a",
        "started<=2026-03-02": "bc",
        "started>=2026-03-02 14:01": "a",
        "started<2027": "abc",
        "duration>600": "ab",
    }.items():
        assert names(command, "--where", text) == expected, text
    first = table(command, "--metric", "started", "--metric", "duration")[0]
    assert (first["started"], first["duration"], first["metrics"]) == ("2026-03-03T14:00:00Z", 1800, {})
    assert "write a date" in command("runs", "runs", "--where", "started>yesterday").err


def test_the_newest_run_comes_first_within_a_second_and_whatever_its_status(command, tmp_path):
    for name, fraction, status in (("a", 2, "finished"), ("b", 3, "failed"), ("c", 1, "finished")):
        write_run(tmp_path / "runs" / name, None, status, loss=[1.0])
        revise(tmp_path / "runs" / name, started=f"2026-03-01T14:00:00.{fraction}00000Z")
    assert names(command, "--sort", "started", "--reverse") == "bac"
    assert names(command, "--sort", "started") == "cab"


def test_a_group_started_with_its_first_run_and_has_the_labels_of_all(command, tmp_path):
    for seed, labels in enumerate([["best", "paper"], ["best", "odd"]]):
        write_run(tmp_path / f"runs/{seed}", {"seed": seed}, loss=[1.0])
        revise(tmp_path / f"runs/{seed}", started=f"2026-03-0{2 - seed}T14:00:00.000000Z")
        for label in labels:
            command("label", f"runs/{seed}", label)
    [group] = table(command, "--over", "seed", "--metric", "started", "--metric", "label")
    assert (group["started"], group["label"]) == ("2026-03-01T14:00:00Z", "best,odd,paper")


def test_a_killed_attempt_lasts_until_its_last_row_and_a_pause_does_not_count(command, tmp_path):
    folder = tmp_path / "runs/a"
    write_run(folder, loss=[1.0])
    (folder / "metrics.jsonl").write_text('{"_step": 0, "_time": 100.0, "loss": 1.0}\n')
    revise(folder, status="running", started="1970-01-01T00:01:00.000000Z", ended=None, metrics_end=None)
    write_run(folder, loss={1: 0.5})
    revise(folder, started="2026-01-01T00:00:00.000000Z", ended="2026-01-01T00:00:02.000000Z")
    assert table(command, "--metric", "duration")[0]["duration"] == 42


def test_the_commit_the_code_and_the_parent(command, sweep, tmp_path):
    commit = "0123456789abcdef0123456789abcdef01234567"
    revise(tmp_path / "runs/b", git={"commit": commit, "dirty": False})
    cfgutil.Run(tmp_path / "runs/d", parent=tmp_path / "runs/a", console_secs=None).close()
    assert (
        names(command, "--where", f"commit={commit[:7]}")
        == names(command, "--where", f"commit={commit}")
        == "b"
    )
    *_, d = table(command, "--metric", "parent", "--metric", "code")
    info = cfgutil.read_run("runs/d").info
    assert (d["parent"], d["code"]) == (info["parent"], info["code"]["hash"])


def test_a_setting_or_a_metric_keeps_its_name(command, tmp_path):
    write_run(tmp_path / "runs/a", {"label": "cat"}, duration=[7.0])
    write_run(tmp_path / "runs/b", {"label": "dog"}, duration=[5.0])
    command("label", "runs/a", "dog")
    assert names(command, "--where", "label=dog") == "b"
    assert names(command, "--where", "run.label=dog") == "a"
    assert names(command, "--where", "duration=7") == "a"
    assert command("runs", "runs").rows[0] == ["run", "status", "label", "run.label", "duration", "step"]


def test_labels_and_notes_are_set_shown_selected_by_and_removed(command, sweep, tmp_path):
    assert command("label", "runs/a", "runs/b", "good") == (0, "", "")
    assert command("label", "runs/b", "best", "--note", "for the\x1b paper") == (0, "", "")
    assert [run.get("label") for run in table(command)] == ["good", "best,good", None]
    assert (names(command, "--where", "label=good"), names(command, "--where", "label!=best")) == ("ab", "ac")
    assert "paper" in command("show", "runs/b").out
    assert "paper" in (text := command("runs", "runs").out) and "\x1b" not in text
    assert cfgutil.to_frame("runs", where="label=best")["note"].tolist() == ["for the\x1b paper"]
    assert "did you mean best?" in command("runs", "runs", "--where", "label!=bset").err
    command("label", "runs/a", "good", "--remove")
    command("label", "runs/b", "runs/c", "--remove", "good")
    command("label", "runs/b", "--note", "")
    assert [(run.get("label"), run.get("note")) for run in table(command)][1] == ("best", None)
    assert not (tmp_path / "runs/a/labels.json").exists()


def test_a_live_run_is_labelled_and_keeps_that(command, anywhere):
    with cfgutil.Run(anywhere, console_secs=None) as run:
        assert command("label", anywhere, "odd").status == 0
        run.log({"loss": 1.0}, 0)
    assert command("runs", anywhere, "--json").json()[0]["label"] == "odd"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["runs/a", "runs/b"], "give a label"),
        (["runs/a", "runs/typo", "--note", "x"], "runs/typo is no run, and no label"),
        (["runs/a", "runs/typo", "good"], "there is no run runs/typo"),
        (["runs", "good"], "is a folder of runs"),
        (["runs/a", "--remve", "good"], "unrecognized arguments: --remve"),
        (["runs/a@1", "good"], "is one attempt"),
        (["runs/a", "good", "--remove"], "none of these runs has the label good"),
    ],
)
def test_a_slip_labels_nothing(command, sweep, tmp_path, words, said):
    status, _, err = command("label", *words)
    assert status == 2 and said in err
    assert not list(tmp_path.rglob("labels.json"))


def test_damaged_labels_cost_a_warning_and_are_not_written_over(command, sweep, tmp_path):
    (tmp_path / "runs/a/labels.json").write_text("{")
    status, out, err = command("runs", "runs")
    assert (status, len(out.splitlines())) == (0, 4) and "labels.json is damaged" in err
    assert command("label", "runs/a", "good").status == 2


def test_a_group_with_a_nan_sorts_after_the_whole_ones(command, tmp_path):
    for lr, losses in ((1, [0.1, math.nan, math.nan]), (2, [1.0, 2.0, 3.0]), (3, [0.0, 0.01, 0.02])):
        for seed, loss in enumerate(losses):
            write_run(tmp_path / f"runs/{lr}-{seed}", {"lr": lr, "seed": seed}, loss=[loss])
    for flags, expected in (([], [3, 2, 1]), (["--reverse"], [2, 3, 1])):
        assert [
            each["config"]["lr"] for each in table(command, "--over=seed", "--sort=loss", *flags)
        ] == expected


def test_a_seed_that_is_there_twice_counts_once_by_its_latest_finished_run(command, tmp_path):
    for name, seed, loss in (("z", 0, 7.0), ("a", 0, 1.0), ("b", 1, 4.0)):
        write_run(tmp_path / "runs" / name, {"seed": seed}, loss=[loss])
    write_run(tmp_path / "runs/c", {"seed": 1}, "failed", loss=[9.0])
    [group] = table(
        command, "--over", "seed", "--metric", "loss", "--metric", "duration", "--metric", "started"
    )
    assert (group["runs"], group["total"], group["metrics"]["loss"]["mean"]) == (["a", "b"], 2, 2.5)
    assert group["duration"]["count"] == 2 and group["started"]
    assert "only the latest counts, which is a" in command("runs", "runs", "--over", "seed").err


def test_runs_with_no_seed_are_no_repeats(command, tmp_path):
    for name in "ab":
        write_run(tmp_path / "runs" / name, {"seed": None}, loss=[1.0])
    assert table(command, "--over", "seed")[0]["count"] == 2


def test_a_run_inside_another_is_not_counted_with_its_parent(command, tmp_path):
    for seed in (0, 1):
        write_run(tmp_path / f"runs/{seed}", {"seed": seed}, loss=[1.0 + seed])
        write_run(tmp_path / f"runs/{seed}/eval", {"seed": seed}, loss=[10.0])
    groups = table(command, "--over", "seed")
    assert [(each["runs"], each["config"]) for each in groups] == [
        (["0", "1"], {"nested": 0}),
        (["0/eval", "1/eval"], {"nested": 1}),
    ]


CLASS = """
import dataclasses, typing, cfgutil

@dataclasses.dataclass
class Train:
    rate: typing.Annotated[float, cfgutil.Renamed("lr")] = 0.1
    dropout: float = 0.0
    out: typing.Annotated[str, cfgutil.Incidental] = ""
    seed: int = 0
"""


def test_with_the_class_no_new_renamed_or_incidental_field_splits_a_group(command, tmp_path):
    (tmp_path / "train.py").write_text(CLASS)
    write_run(tmp_path / "runs/a", {"lr": 0.5, "out": "a", "seed": 0}, loss=[1.0])
    write_run(tmp_path / "runs/b", {"rate": 0.5, "dropout": 0.0, "out": "b", "seed": 1}, loss=[3.0])
    write_run(tmp_path / "runs/c", {"rate": 0.5, "dropout": 0.2, "out": "c", "seed": 1}, loss=[5.0])
    for name in "ab":
        revise(tmp_path / "runs" / name, code={"files": {"train.py": name}, "folders": []})
    flags = ("--class", "train.py:Train", "--over", "seed")
    assert len(table(command, "--over", "seed", "--over", "code")) == len(table(command, *flags)) == 3
    groups = table(command, *flags, "--over", "code")
    assert [(each["runs"], each["config"]) for each in groups] == [
        (["a", "b"], {"dropout": 0.0}),
        (["c"], {"dropout": 0.2}),
    ]
    assert names(command, *flags[:2], "--where", "rate=0.5", "--where", "out!=c") == "ab"


@pytest.mark.parametrize("is_one_page", [True, False])
def test_a_finished_run_in_a_bucket_costs_at_most_three_requests(command, bucket, monkeypatch, is_one_page):
    def requests(root, count):
        for seed in range(count):
            write_run(f"{root}/{seed}", {"seed": seed}, loss=[0.5])
            open_folder(root).write(f"{seed}/checkpoints/7/state", b"")
        survey = Bucket.survey
        with monkeypatch.context() as patch:
            if not is_one_page:  # As if the root had too many files for one listing.
                patch.setattr(Bucket, "survey", lambda self, pages: str(self) == root or survey(self, pages))
            before = gate_of(root).requests
            runs = command("runs", root, "--json").json()
        assert [(run["config"], run["metrics"]) for run in runs] == [
            ({"seed": n}, {"loss": 0.5}) for n in range(count)
        ]
        return gate_of(root).requests - before

    assert requests(f"{bucket}/more", 4) - requests(f"{bucket}/few", 2) == 2 * (2 if is_one_page else 3)


def test_a_run_with_many_files_costs_one_more_request_for_each_page_of_them(command, s3, monkeypatch):
    def in_pages_of_eight(self, method, *arguments, **keywords):
        more = {"MaxKeys": 8} if arguments[0] == "list_objects_v2" else {}
        return call(self, method, *arguments, **keywords, **more)

    def requests(seeds):
        for seed in seeds:
            write_run(f"{s3}/{seed}", {"seed": seed}, loss=[0.5])
            for step in range(8):
                open_folder(s3).write(f"{seed}/checkpoints/{step}/state", b"")
        before = gate_of(s3).requests
        assert len(command("runs", s3, "--json").json()) == seeds.stop
        return gate_of(s3).requests - before

    call = Bucket._call
    monkeypatch.setattr(Bucket, "_call", in_pages_of_eight)
    of_four = requests(range(4))
    assert requests(range(4, 5)) - of_four == 4


def test_a_config_that_is_edited_in_a_bucket_is_seen(command, s3):
    write_run(s3, {"seed": 1}, loss=[0.5])
    open_folder(s3).write("config.yaml", "seed: 20\n")
    assert cfgutil.read_run(s3).config == {"seed": 20}


def test_a_run_that_ends_after_the_listing_is_read_whole(s3):
    run = cfgutil.Run(s3, console_secs=None)
    with surveying():
        open_folder(s3).survey()
        run.log({"loss": 0.5}, 0)
        contextvars.Context().run(run.close, "failed")
        assert cfgutil.read_run(s3).arrays("loss")[1].tolist() == [0.5]
