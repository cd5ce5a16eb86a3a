"""Where one value of a config came from, in the words of `explain` and `--print_config`."""

from __future__ import annotations

from collections.abc import Sequence

from cfgutil._config.engine.build import build
from cfgutil._config.engine.data import Layer
from cfgutil._config.engine.origins import givers, origin_of, written_at
from cfgutil._config.engine.places import Place
from cfgutil._config.needs import default_at
from cfgutil._schema.equality import same
from cfgutil._schema.given import ABSENT, TAG, Keys

_DEFAULT = "default"


def explain_value(top: Place, layers: Sequence[Layer], keys: Keys) -> str:
    origin = origin_of(top.value, layers, keys)
    place = top.at(keys) if origin and keys[-1] != TAG else None
    found = list(givers(layers, keys)) if place else []
    # A preset that is an instance gives every field, and is worth naming only where it has made a difference.
    while place and found and found[0][0].source.kind == "preset":
        _, value = found.pop(0)
        under = found[0][1] if found else default_at(place)
        if under is ABSENT or not same(
            *(build(place.node, each, strict=False)[0] for each in (value, under))
        ):
            break
        origin = written_at(found[0][0].source, keys) if found else None
    return str(origin or "") or _DEFAULT
