"""`cfgutil infer`. Files are read as samples, which are united into shapes, and those are written."""

import contextlib
import io
import keyword
import os
import sys
import types
import warnings
from collections.abc import Iterator

import cfgutil
from cfgutil._cli.errors import describe, print_error, users_code
from cfgutil._cli.infer.module import module_text
from cfgutil._cli.infer.samples import Sample, read_samples
from cfgutil._cli.infer.shapes import sections_of
from cfgutil._schema.given import MAX_DEPTH

_MODULE = "cfgutil_inferred"


def infer(files: list[str], name: str) -> int:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(f"--name takes the name of a class, such as Train; got {name}")
    # `python -m cfgutil` lets a file import from the working directory, so the console script does too.
    sys.path.insert(0, os.getcwd())
    try:
        samples = [sample for file in files for sample in read_samples(file)]
        text = module_text(sections_of([sample.entries for sample in samples]), name)
    except RecursionError:
        raise ValueError(f"the values hold themselves, or go more than {MAX_DEPTH} levels deep") from None
    with _imported(text) as module:
        verdicts = [_loads(getattr(module, name), sample) for sample in samples if sample.source is not None]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Python reads source as UTF-8, whatever the locale.
    sys.stdout.write(text)
    return 0 if all(verdicts) else 1


@contextlib.contextmanager
def _imported(text: str) -> Iterator[types.ModuleType]:
    module = sys.modules[_MODULE] = types.ModuleType(_MODULE)  # `dataclass` looks a class's module up there.
    try:
        with users_code("importing the inferred module"):
            exec(compile(text, _MODULE, "exec"), vars(module))
        yield module
    finally:
        del sys.modules[_MODULE]


def _loads(cls: type, sample: Sample) -> bool:
    """Try the class on a file, and say what stands in the way. A value that is left to a flag does not."""
    try:
        with warnings.catch_warnings(), users_code(f"loading {sample.file}", passing=(cfgutil.ConfigError,)):
            warnings.simplefilter("always", cfgutil.ConfigWarning)
            cfgutil.load(cls, sample.source)
    except cfgutil.ConfigError as error:
        problems = [problem for problem in error.problems if problem.path not in sample.open_paths]
        if problems:
            print_error(
                f"{sample.file} does not load as it is: {describe(cfgutil.ConfigError('', problems))}"
            )
        return not problems
    return True
