"""One test for each point of a sweep: with and without jit, on virtual devices, in several processes."""

from cfgutil._points import combine, concat, times
from cfgutil.testing._env import env, in_main_process
from cfgutil.testing._generate import generate
from cfgutil.testing._named import NamedDistribution, NamedObject, jit, no_jit

__all__ = [
    "NamedDistribution",
    "NamedObject",
    "combine",
    "concat",
    "env",
    "generate",
    "in_main_process",
    "jit",
    "no_jit",
    "times",
]
