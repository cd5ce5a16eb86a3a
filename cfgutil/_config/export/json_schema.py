"""A JSON Schema, with which editors complete and check config files."""

from __future__ import annotations

import json
import re
from typing import Any

from cfgutil._config.export.leaves import leaves
from cfgutil._config.export.views import plain
from cfgutil._config.sources.files.bases import BASE, FORMAT, KNOWN_FORMAT, SCHEMA
from cfgutil._schema.compile import ANY, root_of
from cfgutil._schema.field_docs import doc_of, summary_of
from cfgutil._schema.given import ABSENT, TAG
from cfgutil._schema.nodes.node import Json, Node
from cfgutil._schema.nodes.sections import Section
from cfgutil._schema.schema import Field, Schema

_DEFERRED = "reference-or-not-given"
_HEADER: Json = {
    BASE: {"description": "Files to load first, relative to this one.", "type": ["string", "array", "null"]},
    FORMAT: {"enum": [1, KNOWN_FORMAT]},
    SCHEMA: {"type": "string"},
}


def json_schema(cls: Any) -> dict[str, Any]:
    """A JSON Schema (2020-12) of the files that `cls` takes, with the field docs.

    No key is required, since a file may be one layer of several.

    >>> import cfgutil, dataclasses
    >>> Train = dataclasses.make_dataclass("Train", [("steps", int, 100)])
    >>> cfgutil.json_schema(Train)["properties"]["steps"]["default"]
    100
    """
    root, definitions = root_of(cls), _Definitions()
    top = definitions.section(root.sole or root.variants()[0], root)
    top["properties"] |= _HEADER
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **top, "$defs": definitions.all}


class _Definitions:
    """What nodes call back to for their parts. Each class is defined once, so a class may hold itself."""

    def __init__(self) -> None:
        self.all: Json = {_DEFERRED: {"type": "string", "pattern": r"\$\{|^\?\?\?$"}}
        self._names: dict[Schema, str] = {}

    def of(self, node: Node) -> Json:
        schema = node.json_schema(self)
        for bound in node.bounds:
            schema = schema | bound.keywords
        return schema

    def value(self, node: Node, *others: Json) -> Json:
        """As `of`, where a reference or `???` may stand too."""
        schema = self.of(node)
        choices = schema["anyOf"] if list(schema) == ["anyOf"] else [schema]
        return {"anyOf": [*choices, *others, {"$ref": f"#/$defs/{_DEFERRED}"}]} if schema else {}

    def reference(self, schema: Schema, section: Section) -> Json:
        if schema not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.]", "_", schema.cls.__name__)
            if name in self.all:
                name = f"{name}-{len(self.all)}"
            self._names[schema] = name
            self.all[name] = {}
            self.all[name] = self.section(schema, section)
        return {"$ref": f"#/$defs/{self._names[schema]}"}

    def names(self, section: Section, schemas: list[Schema]) -> Json:
        """The names of these variants, in any letter case. A draccus registry has names of its own."""
        tags = list(map(section.tag_of, schemas))
        names: Json = {"type": "string", "examples": tags}
        if any(hasattr(root.cls, "get_choice_class") for root in section.roots):
            return names
        letters = (
            "[-_]?".join(map(_either_case, schema.cls.__name__.replace("_", ""))) for schema in schemas
        )
        return names | {"pattern": rf"(^|\.)({'|'.join(letters)})$|\$\{{"}

    def section(self, schema: Schema, section: Section) -> Json:
        properties = {name: self._field(schema, field) for name, field in schema.fields.items()}
        for name, field in schema.fields.items():
            properties |= dict.fromkeys(field.declared.aliases, properties[name])
        for old, name in schema.renamed.items():
            properties[old] = properties[name] | {"deprecated": True, "description": f"Now called {name}."}
        properties |= {name: {"readOnly": True} for name in sorted(schema.computed)}
        for key in (TAG, "type") if len(section.variants()) > 1 else (TAG,):
            properties.setdefault(key, self.names(section, [schema]))
        result: Json = {"title": schema.cls.__name__, "type": "object", "properties": properties}
        summary = summary_of(schema.cls)
        if summary:
            result["description"] = summary
        dotted = [name for name, field in schema.fields.items() if _has_parts(field.node)]
        if dotted:
            result["patternProperties"] = {rf"^({'|'.join(dotted)})[.\[]": {}}
        return result | {"additionalProperties": bool(schema.from_dict) or schema.kind.keeps_unknown_keys}

    def _field(self, schema: Schema, field: Field) -> Json:
        node, default = field.node, _default(field)
        # A bare `key:` leaves a section as it is, and a default passes however loose its annotation.
        others = [{"type": "null"}] if isinstance(node, Section) else []
        if default is not ABSENT and not node.holds(field.shown_default()):
            others.append({"const": default})
        result = self.value(node, *others)
        doc = doc_of(schema, field)
        if doc:
            result["description"] = doc
        return result if default is ABSENT or type(node) is Section else result | {"default": default}


def _default(field: Field) -> Any:
    dump = ANY.dump_as(field.node, field.shown_default())
    is_left_out = any(leaf.is_left_out for leaf in leaves(dump, (field.name,)))
    data = ABSENT if field.node.secret or is_left_out else plain(dump)
    try:
        json.dumps(data, allow_nan=False)
    except (TypeError, ValueError):  # There is none, or strict JSON cannot hold it.
        return ABSENT
    return data


def _either_case(letter: str) -> str:
    return f"[{letter.upper()}{letter.lower()}]"


def _has_parts(node: Node) -> bool:
    return bool(node.as_section or node.as_list or node.as_dict)
