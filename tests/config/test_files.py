"""YAML, JSON, TOML and Python files, as people save them."""

import codecs
import datetime
import os
import sys
from typing import Any

import fsspec
import pytest

import cfgutil
from tests.config.shapes import Opt, Train, holding, problems_of
from tests.scripts import run_script

EXPECTED = Train(name="é 学", amp=False, opt=Opt(3e-4), scales={"z": 1, "a": 2}, groups=[Opt(wd=1)])
FILES = {
    "c.yaml": "name: é 学\namp: false\nopt:\n  lr: 3e-4\nscales: {z: 1, a: 2}\ngroups:\n  - wd: 1\n",
    "c.json": '{\n\t"name": "é 学", "amp": false, "opt": {"lr": 3e-4},\n"scales": {"z": 1, "a": 2}, '
    '"groups": [{"wd": 1}]}\n',
    "c.toml": 'name = "é 学"\namp = false\nopt.lr = 3e-4\n[scales]\nz = 1\na = 2\n[[groups]]\nwd = 1\n',
}
WAYS_TO_SAVE = {
    "plain": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-le"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "trailing blanks": lambda text: text.replace("\n", " \t\n").encode(),
    "no last newline": lambda text: text.strip().encode(),
}


def only_problem(*args, **kwargs):
    with pytest.raises(cfgutil.ConfigError) as caught:
        cfgutil.load(*args, **kwargs)
    [problem] = caught.value.problems
    return problem


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
@pytest.mark.parametrize("name", FILES)
def test_every_format_however_it_was_saved(name, way, write):
    cfg = cfgutil.load(Train, write(WAYS_TO_SAVE[way](FILES[name]), name.upper()))
    assert cfg == EXPECTED
    assert list(cfg.scales) == ["z", "a"]


@pytest.mark.parametrize(
    ("name", "text"), [("c.yaml", ""), ("c.yml", "---\n# none\n...\n"), ("c.json", " \n"), ("c.toml", "")]
)
def test_an_empty_file_changes_nothing(name, text, write):
    assert cfgutil.load(Train, write(text, name)) == Train()


@pytest.mark.slow
def test_non_ascii_text_survives_an_ascii_locale(tmp_path):
    (tmp_path / "c.yaml").write_bytes("x: é 学".encode())
    script = """
        import dataclasses, cfgutil
        cls = dataclasses.make_dataclass("C", [("x", str)])
        cfgutil.save(cfgutil.load(cls, "c.yaml"), "d.yaml")
        cfgutil.parse_args(cls, ["--config=d.yaml", "--print_config"])
    """
    done = run_script(tmp_path, script, env={"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"})
    assert done.stdout.startswith(r'x: "\xe9 \u5b66"')


def test_yaml_anchors_merge_keys_tags_and_blocks(write):
    text = """
        opt: &base {lr: 1, wd: 2}
        extra: {wd: 3, <<: *base}
        groups: [*base, {<<: [{lr: 4}, *base]}]
        name: |
          null
        steps: !!int "3"
        tags: [!!str null, 'null']
    """
    assert cfgutil.load(Train, write(text)) == Train(
        "null\n", 3, opt=Opt(1, 2), extra=Opt(1, 3), groups=[Opt(1, 2), Opt(4, 2)], tags=["null", "null"]
    )


@pytest.mark.parametrize("word", ["null", "~", ""])
def test_only_unquoted_null_is_none_in_a_str_field(word, write):
    assert cfgutil.load(holding(str | None, "a"), write(f"x: {word}")).x is None
    assert cfgutil.load(holding(str | None, "a"), write(f"x: '{word}'")).x == word
    if word:
        assert only_problem(holding(str), write(f"x: {word}")).message == "expected a str, got None"
    else:
        assert cfgutil.load(holding(str), write("x:")).x == ""


def test_question_marks_in_a_file_are_not_given(write):
    assert cfgutil.load(Train, {"steps": 3}, write("steps: ???\ngroups: [{lr: '???'}]")).steps == 3
    assert cfgutil.load(Train, write('{"name": "???"}', "c.json")).name == "a"
    assert cfgutil.load(Train, write(r"name: \???")).name == "???"
    assert problems_of(cfgutil.load, holding(int), write("x: ???")) == {"x": "is missing; give an int"}
    assert problems_of(cfgutil.load, Train, write("scales:\n  a: ???\nnmae: ???")).keys() == {
        "scales.a",
        "nmae",
    }


def test_toml_dates_are_dates(write):
    assert cfgutil.load(holding(datetime.date), write("x = 2030-01-31", "c.toml")).x == datetime.date(
        2030, 1, 31
    )


@pytest.mark.parametrize(
    ("name", "text", "line", "message"),
    [
        (
            "c.yaml",
            "opt: {lr: 0.5}\nsteps: 1\nopt: {wd: 0.1}",
            3,
            "opt: the key is repeated, first on line 1",
        ),
        (
            "c.json",
            '{"name": "{",\n"opt": {"lr": 1,\n"lr": 2}}',
            3,
            "opt.lr: the key is repeated, first on line 2",
        ),
        ("c.toml", "steps = 1\nsteps = 2\n", 2, "the key steps is repeated"),
        ("c.yaml", "\nclip: 0,5", 2, "a comma is ambiguous"),
        ("c.json", '{\n"clip": 0,5}', 2, "decimal point"),
        ("c.yaml", "opt: {lr: 0,5}", 1, "decimal point"),
        ("c.json", '\n{"steps": 1,}', 2, "trailing comma"),
        ("c.json", "{\n// steps\n}", 2, "no comments"),
        ("c.toml", "steps =\xa01", 1, "U+00A0"),
        ("c.yaml", "steps:\xa01\nname: a", 2, "line 1 has the invisible character U+00A0"),
        ("c.yaml", "name: !hunter2", 1, "put text that starts with ! in quotes"),
        ("c.yaml", "opt:\n  _base_: a.yaml", 2, "belongs at the top"),
        ("c.yaml", "\nopt: !include c.yaml", 2, "a cycle: c.yaml -> c.yaml"),
        ("c.yaml", "\nopt: !include gone.yaml", 2, "gone.yaml: no such file"),
        ("c.toml", "clip = 0,5", 1, "decimal point"),
        ("c.toml", "amp = True", 1, "in lower case"),
        ("c.toml", "tags = [\n", 1, "bad TOML"),
        ("c.yaml", "opt:\n\tlr: 1", 2, "indent with spaces"),
        ("c.yaml", "steps: 1\n  name: a", 2, "bad YAML"),
        ("c.yaml", "name: 'a\n\nsteps: 1", 3, "from line 1"),
        ("c.yaml", "\nname: a\x00", 2, "U+0000"),
        ("c.yaml", "tags: [${name}]", 1, "a reference needs quotes"),
        ("c.yaml", "scales: {a: ${clip}}", 1, "a reference needs quotes"),
        (
            "c.yaml",
            "\nname: !!python/object/apply:os.system [ls]",
            2,
            "the tag !!python/object/apply:os.system",
        ),
        ("c.yaml", "name: a\n---\nname: b", 2, "a second YAML document"),
        ("c.yaml", "- a", 1, "got a list"),
        ("c.yaml", "name: {{x}}", 1, "a key must be a name"),
        ("c.yaml", "tags: &a [*a]", 1, "a cycle"),
        ("c.yaml", "tags: *a", 1, "has no anchor"),
        ("c.yaml", "opt: {<<: 1}", 1, "the merge key"),
        ("c.yaml", "\nname: é".encode("cp1252"), 2, "save the file as UTF-8"),
        ("c.yaml", "_format_: 3", 0, "upgrade cfgutil"),
        ("c.json", '{"steps": "x"}', 0, "expected an int"),
        ("c.json", '{"clip": 1e999}', 0, "too large"),
        ("c.toml", "steps = " + "9" * 5000, 0, "too large"),
        ("c.ini", "", 0, "ends in .yaml, .yml, .json, .toml or .py"),
        ("c.py", "def get_config():\n    return 1 / 0", 2, "ZeroDivisionError"),
        ("c.py", "\ndef get_config(:", 2, "SyntaxError"),
        ("c.py", "", 0, "defines no get_config()"),
        ("c.py", "def get_config(): pass", 0, "returned NoneType"),
    ],
)
def test_a_problem_names_its_cause_its_file_and_its_line(name, text, line, message, write):
    problem = only_problem(Train, write(text, name))
    assert problem.source == (f"{name}:{line}" if line else name)
    assert message in str(problem)


def test_files_that_cannot_be_read_are_all_reported(write):
    write("", "small.yaml")
    os.mkdir("folder.yaml")
    with pytest.raises(cfgutil.ConfigError) as caught:
        cfgutil.load(Train, "smal.yaml", "small", "folder.yaml", "no/such.py")
    assert [problem.message for problem in caught.value.problems] == [
        "no such file; did you mean small.yaml?",
        "no such file; did you mean small.yaml?",
        "cannot read the file: Is a directory",
        "no such file",
    ]


def test_bases_load_first_relative_to_their_file_and_once_each(write):
    write("steps = 1\nname = 'root'\nclip = 1", "configs/root.toml")
    write("_base_: ../root.toml\nsteps: 2", "configs/parts/a.yaml")
    write('{"_base_": "../root.toml", "$schema": "s.json", "clip": 3}', "configs/parts/b.json")
    name = write("amp: no\n_base_: [parts/a.yaml, parts/b.json]", "configs/job.yaml")
    assert cfgutil.load(Train, name) == Train("root", 2, False, 3)
    assert cfgutil.explain(Train, name)["name"] == "configs/root.toml"


@pytest.mark.parametrize(
    ("base", "source", "message"),
    [
        ("b.yaml", "b.yaml:2", "files form a cycle: a.yaml -> b.yaml -> a.yaml"),
        ("gone.yaml", "a.yaml:1", "gone.yaml: no such file"),
        ("{a: b}", "a.yaml:1", "expected the name of a file"),
        ("code.py", "a.yaml:1", "never runs code"),
    ],
)
def test_a_bad_base_is_reported_where_it_is_named(base, source, message, write):
    write("\n_base_: ./a.yaml", "b.yaml")
    write("raise SystemExit", "code.py")
    problem = only_problem(Train, write(f"_base_: {base}", "a.yaml"))
    assert problem.source == source
    assert message in problem.message


def test_a_python_file_takes_an_argument_and_its_references_follow_flags(write):
    text = """
        import ml_collections

        def get_config(name="plain"):
            config = ml_collections.ConfigDict({"name": name, "steps": 10})
            config.opt = ml_collections.ConfigDict({"lr": config.get_ref("steps") * 2})
            return config
    """
    name = write(text, "c.py")
    assert cfgutil.load(Train, name) == Train("plain", opt=Opt(20))
    cfg = cfgutil.parse_args(Train, [f"--config={name}:a:b/c.py", "--config.steps=4"])
    assert cfg == Train("a:b/c.py", 4, opt=Opt(8))


@pytest.mark.parametrize("result", ["{'name': '${x}'}", "Train('${x}')"])
def test_a_python_file_may_return_a_dict_or_a_dataclass_and_is_taken_literally(result, write):
    text = f"from tests.config.shapes import Train\ndef get_config(): return {result}"
    assert cfgutil.load(Train, write(text, "c.py")) == Train("${x}")


def test_a_data_file_may_be_a_url(tmp_path):
    fsspec.filesystem("memory").pipe("/bucket/jobs/job.yaml", b"_base_: ../base.json\nname: b")
    cfgutil.save(Train(steps=3), "memory://bucket/base.json")
    cfgutil.save(Train(steps=4), f"file://{tmp_path}/local.yaml")
    assert cfgutil.load(Train, "memory://bucket/jobs/job.yaml") == Train("b", 3)
    assert cfgutil.load(Train, tmp_path / "local.yaml").steps == 4
    assert only_problem(Train, "memory://bucket/gone.yaml").message == "no such file"
    assert "must be local" in only_problem(Train, "memory://bucket/c.py").message


def test_a_url_without_fsspec_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    assert "[cloud]" in only_problem(Train, "gs://bucket/c.yaml").message


def test_a_file_at_the_limit_of_depth_loads(write):
    for name, text in {"c.yaml": "x: %s", "c.json": '{"x": %s}', "c.toml": "x = %s"}.items():
        cfg = cfgutil.load(holding(Any), write(text % ("[" * 99 + "]" * 99), name))
        cfgutil.save(cfg, "saved.yaml")
        assert cfgutil.load(holding(Any), "saved.yaml").x == cfg.x
        assert "100 levels" in only_problem(holding(Any), write(text % ("[" * 100 + "]" * 100), name)).message


def test_an_include_puts_another_file_in_its_place(write):
    write("lr: 2\nwd: !include wd.json", "parts/opt.yaml")
    write("3", "parts/wd.json")
    name = write("opt: !include parts/opt.yaml\ngroups: [!include parts/opt.yaml]")
    assert cfgutil.load(Train, name, {"opt.lr": 4}) == Train(opt=Opt(4, 3), groups=[Opt(2, 3)])
    assert cfgutil.explain(Train, name)["opt.lr"] == "parts/opt.yaml:1"


@pytest.mark.slow
def test_a_python_file_may_define_the_class_too(tmp_path):
    (tmp_path / "default.py").write_text(
        "import dataclasses\n@dataclasses.dataclass\nclass Config:\n  n: int = 1\n"
        "def get_config(): return Config(2)"
    )
    script = "import cfgutil, default; print(cfgutil.load(default.Config, './default.py'))"
    assert run_script(tmp_path, script).stdout == "Config(n=2)\n"
