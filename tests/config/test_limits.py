"""Files past a limit are refused by a process that the kernel holds to little memory and processor time."""

import pytest

from tests.scripts import run_script

pytestmark = pytest.mark.slow

LOAD = """
    import dataclasses, resource, sys, typing
    import cfgutil

    resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    try:
        cfgutil.load(dataclasses.make_dataclass("C", [("x", typing.Any)]), sys.argv[1])
    except cfgutil.ConfigError as error:
        print(error)
"""


def levels(first, following, count):
    return f"x:\n  l0: {first}\n" + "".join(f"  l{n + 1}: {following(n)}\n" for n in range(count))


def ten(item):
    return f"[{', '.join([item] * 10)}]"


FILES = {
    "large.yaml": (lambda: "#" * (2**24 + 1), "larger than 16 MiB"),
    "deep.yaml": (lambda: "x: " + "[" * 10**6, "100 levels"),
    "deep-blocks.yaml": (lambda: "x:\n" + "- " * 10**5 + "a", "100 levels"),
    "deep-aliases.yaml": (lambda: levels("&l0 [a]", lambda n: f"&l{n + 1} [*l{n}]", 200), "100 levels"),
    "deep-key.yaml": (lambda: "? x" + ".a" * 10**6 + "\n: 1", "100 levels"),
    "deep.json": (lambda: '{"x": ' + "[" * 10**6, "100 levels"),
    "deep.toml": (lambda: "x = " + "[" * 10**6, "100 levels"),
    "deep-key.toml": (lambda: "x" + ".a" * 10**6 + " = 1", "100 levels"),
    "deep-table.toml": (lambda: "[x" + '."a"' * 10**6 + "]", "100 levels"),
    "deep-inline.toml": (lambda: "x = {a" + ".a" * 10**6 + " = 1}", "100 levels"),
    "many.yaml": (lambda: "x:\n" + "- 1\n" * 1_100_000, "1,000,000 values"),
    "many-keys.yaml": (lambda: "".join(f"k{n}: 1\n" for n in range(1_100_000)), "1,000,000 values"),
    "many.json": (lambda: '{"x": [' + "[]," * 5 * 10**6 + "1]}", "1,000,000 values"),
    "many.toml": (lambda: "x = [" + "1," * 5 * 10**6 + "]", "1,000,000 values"),
    "aliases.yaml": (lambda: levels("&l0 a", lambda n: f"&l{n + 1} {ten(f'*l{n}')}", 12), "1,000,000 values"),
    "alias-text.yaml": (lambda: f"x: [&a {'a' * 10**6}{', *a' * 100}]", "16 MiB of text"),
    "merges.yaml": (
        lambda: levels("&l0 {a: 1}", lambda n: f"&l{n + 1} {{<<: {ten(f'*l{n}')}}}", 12),
        "values",
    ),
    "references.yaml": (lambda: levels("a", lambda n: ten(f'"${{x.l{n}}}"'), 12), "1,000,000 values"),
    "doubling.yaml": (
        lambda: levels("a", lambda n: f'["${{x.l{n}}}", "${{x.l{n}}}"]', 40),
        "1,000,000 values",
    ),
    "wide-text.yaml": (lambda: levels("a" * 10**6, lambda n: "${x.l0}" * 10**4, 1), "16 MiB of text"),
    "wide-lists.yaml": (lambda: levels(ten("a" * 10**5), lambda n: "${x.l0}" * 10**4, 1), "16 MiB of text"),
    "reference-text.yaml": (lambda: levels("abc", lambda n: f"${{x.l{n}}}" * 10, 12), "16 MiB of text"),
    "reference-chain.yaml": (lambda: levels("a", lambda n: f"${{x.l{n + 2}}}", 5000), "100 levels"),
    "reference-depth.yaml": (lambda: levels("a", lambda n: f'["${{x.l{n}}}"]', 200), "100 levels"),
    "reference-defaults.yaml": (lambda: "x: " + "${env:NOT_SET," * 5000 + "}" * 5000, "100 levels"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused(name, tmp_path):
    make, message = FILES[name]
    (tmp_path / name).write_text(make())
    assert message in run_script(tmp_path, LOAD, name).stdout


def test_a_file_with_no_end_is_refused(tmp_path):
    (tmp_path / "zero.yaml").symlink_to("/dev/zero")
    assert "larger than 16 MiB" in run_script(tmp_path, LOAD, "zero.yaml").stdout


def test_a_long_chain_of_bases_is_refused(tmp_path):
    for n in range(200):
        (tmp_path / f"{n}.yaml").write_text(f"_base_: [{n + 1}.yaml, ./{n + 1}.yaml]")
    assert "100 levels" in run_script(tmp_path, LOAD, "0.yaml").stdout


@pytest.mark.parametrize(("each", "count", "message"), [(1, 300, "100 levels"), (10, 12, "1,000,000 values")])
def test_includes_cannot_nest_or_multiply_without_end(each, count, message, tmp_path):
    for n in range(count):
        (tmp_path / f"{n}.yaml").write_text("x:\n" + f"- !include {n + 1}.yaml\n" * each)
    (tmp_path / f"{count}.yaml").touch()
    assert message in run_script(tmp_path, LOAD, "0.yaml").stdout
