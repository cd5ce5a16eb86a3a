"""Names for the classes and fields of the module."""

import builtins
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from cfgutil._cli.infer.shapes import Section, is_field_name

_RESERVED = {*dir(builtins), "Any", "Callable", "Literal", "NotRequired", "Path", "Sequence", "TypedDict"}


def field_names(keys: Iterable[str]) -> dict[str, str]:
    """Each key's own name if Python allows that, and else the nearest: `lambda_`, `log_dir`."""
    names = {key: key if is_field_name(key) else "" for key in keys}
    for key in [key for key, name in names.items() if not name]:
        name = "_".join(_words(key))
        if not name[:1].isalpha():
            name = f"key_{name}".rstrip("_")
        while not is_field_name(name) or name in names.values():
            name += "_"
        names[key] = name
    return names


def class_names(sections: Sequence[Section], top: str) -> dict[Section, str]:
    """A class is named for its key. Where two would have one name, they take those of their parents too."""
    names = {sections[-1]: top}
    taken = {
        top,
        *_RESERVED,
        *(name for section in sections for name in field_names(section.fields).values()),
    }
    inner = sorted(sections[:-1], key=lambda section: (section.tag is None, len(section.places[0].words)))
    wanted = Counter(next(_candidates(section)) for section in inner)
    for section in inner:
        candidates = _candidates(section)
        is_nested = len(section.places[0].words) > 1 and section.tag is None
        if is_nested and wanted[next(_candidates(section))] > 1:
            next(candidates)
        names[section] = next(name for name in candidates if name not in taken)
        taken.add(names[section])
    return names


def _candidates(section: Section) -> Iterator[str]:
    *parents, own = section.places[0].words
    if section.tag:
        own = section.tag.value.rpartition(".")[2]
    elif any(place.words[-1] != own for place in section.places):
        own = section.places[0].noun or own
    for start in range(len(parents), -1, -1):
        yield _camel_case(*parents[start:], own)
    yield _camel_case(own, "config")
    yield from (_camel_case(own, str(number)) for number in itertools.count(2))


def _camel_case(*keys: str) -> str:
    name = "".join(word[0].upper() + word[1:] for key in keys for word in _words(key))
    if name[:1].isalpha() and is_field_name(name):
        return name
    return "Section" + re.sub(r"\W", "", name, flags=re.ASCII)


def _words(key: str) -> list[str]:
    normal = unicodedata.normalize("NFKC", key)
    return re.findall(r"[^\W_]+", "".join(each if f"a{each}".isidentifier() else " " for each in normal))
