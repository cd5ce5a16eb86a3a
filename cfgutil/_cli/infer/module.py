"""The text of the module: a class for each section."""

import os
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Sequence

from cfgutil._cli.infer.imports import Imports
from cfgutil._cli.infer.leaves import ANY, CALLABLE, NUMPY_ARRAY, SPEC, TYPE, Name
from cfgutil._cli.infer.naming import class_names, field_names
from cfgutil._cli.infer.shapes import Container, Field, Section, Shape
from cfgutil._cli.infer.values import Code, Unwritable, Values, call
from cfgutil._schema.classes.dataclass import CONFIG_KEY
from cfgutil._support.text import cut, printable

_EMPTY = {"[]": "list", "{}": "dict"}
_DOC_WIDTH = 78


def module_text(sections: Sequence[Section], top: str) -> str:
    writer = _Writer(class_names(sections, top))
    classes = [writer.class_text(section) for section in sections]
    head = writer.imports.statements()
    if f"{SPEC.name}(" in "".join(classes):  # JAX has not annotated that constructor.
        head.insert(0, "# mypy: allow-untyped-calls\n")
    return _formatted("\n\n\n".join(["\n".join(head), *classes]) + "\n")


def _formatted(text: str) -> str:
    """ruff sorts the imports and breaks long lines, if it is installed. The module works without that."""
    ruff = shutil.which("ruff", path=os.path.dirname(sys.executable)) or shutil.which("ruff")
    if ruff:
        for action in (["check", "--select=I", "--fix-only"], ["format"]):
            command = [ruff, *action, "--isolated", "--no-cache", "-"]
            done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
            text = text if done.returncode else done.stdout.decode()
    return text


class _Writer:
    def __init__(self, classes: dict[Section, str]) -> None:
        self._classes = classes
        self.imports = Imports(set(classes.values()))
        self._values = Values(self.imports, classes)

    def class_text(self, section: Section) -> str:
        names = field_names(section.fields)
        self.imports.hidden = ()
        maker = Name("typing", "TypedDict") if section.is_dict else Name("dataclasses", "dataclass")
        spelling = self.imports.short(maker)
        self.imports.hidden = set(names.values())
        defaults = self._values.defaults[section] = {}
        lines = []
        for key, name in names.items():
            lines += self._entry(section, key) if section.is_dict else self._field(section, key, name)
            lines += _docstring(section.docs.get(key, ""))
        body = textwrap.indent("\n".join(lines).rstrip() or "pass", "    ")
        if section.is_dict:
            return f"class {self._classes[section]}({spelling}):\n{body}"
        has_default = [key in defaults for key in names]
        options = "frozen=True" if has_default == sorted(has_default) else "frozen=True, kw_only=True"
        return f"@{spelling}({options})\nclass {self._classes[section]}:\n{body}"

    def _entry(self, section: Section, key: str) -> list[str]:
        field = section.fields[key]
        annotation = self._marked(field, self._annotation(field.shape))
        if field.presence == "sometimes":
            annotation = f"{self.imports.short(Name('typing', 'NotRequired'))}[{annotation}]"
        return [f"{key}: {annotation}"]

    def _field(self, section: Section, key: str, name: str) -> list[str]:
        reference = section.defaults.references.get(key) if section.defaults else None
        remark = f"In the file: {reference}" if reference else ""
        shape = section.fields[key].shape
        try:
            default = self._default(section, key)
        except Unwritable as error:
            default = None
            if error.what and not any(isinstance(each, Section) for each in shape.members):
                remark = f"It has no default here, since the file gives {error.what}."
        annotation = self._annotation(shape)
        if section.tag and key == section.tag.key:
            annotation = f"{self.imports.short(Name('typing', 'Literal'))}[{section.tag.value!r}]"
        if default and _misleads_mypy(shape, default):
            default = call(self.imports.short(Name("typing", "cast")), repr(annotation), default.text)
        annotation = self._marked(section.fields[key], annotation)
        assigned = self._assigned(default, None if name == key else key)
        # With another `#` in it, a comment could hold an order for a linter.
        comment = [f"# {cut(printable(remark), 80).replace('#', '').rstrip()}"] if remark else []
        return [*comment, f"{name}: {annotation} = {assigned}" if assigned else f"{name}: {annotation}"]

    def _marked(self, field: Field, annotation: str) -> str:
        if not field.is_incidental:
            return annotation
        marker = self.imports.dotted(Name("cfgutil", "Incidental"))
        return f"{self.imports.short(Name('typing', 'Annotated'))}[{annotation}, {marker}]"

    def _default(self, section: Section, key: str) -> Code | None:
        field = section.fields[key]
        if field.presence == "sometimes":
            value = None
        elif field.presence == "always" and section.defaults is not None:
            value = section.defaults[key]
        else:
            return None
        before = dict(self.imports.bound)
        try:
            code = self._values.code(value, field.shape)
        except Unwritable:
            self.imports.bound = before
            raise
        self._values.defaults[section][key] = value
        return code

    def _assigned(self, default: Code | None, key: str | None) -> str:
        """What follows the `=`. `key` is the one that files have, if the field could not take that name."""
        arguments = []
        if default and default.is_constant:
            if key is None:
                return default.text
            arguments.append(f"default={default.text}")
        elif default:
            arguments.append(f"default_factory={self._factory(default.text)}")
        if key is not None:
            arguments.append(f"metadata={{{CONFIG_KEY!r}: {key!r}}}")
        return call(self.imports.short(Name("dataclasses", "field")), *arguments).text if arguments else ""

    def _factory(self, default: str) -> str:
        if default in _EMPTY:
            return self.imports.short(Name("builtins", _EMPTY[default]))
        return default.removesuffix("()") if default.endswith("()") else f"lambda: {default}"

    def _annotation(self, shape: Shape) -> str:
        members = list(map(self._member, shape.members)) or [self.imports.short(ANY)]
        return " | ".join([*members, "None"] if shape.is_nullable else members)

    def _member(self, member: Name | Container | Section) -> str:
        if isinstance(member, Section):
            return self._classes[member]
        if isinstance(member, Container):
            parts = list(map(self._annotation, member.parts))
            if member.name.name == "tuple" and not member.is_fixed:
                parts.append("...")
            return f"{self.imports.short(member.name)}[{', '.join(parts)}]"
        name = self.imports.short(member)
        if member in (CALLABLE, NUMPY_ARRAY, TYPE):
            return f"{name}[{'..., ' if member == CALLABLE else ''}{self.imports.short(ANY)}]"
        return name


def _misleads_mypy(shape: Shape, default: Code) -> bool:
    """In a field that is a union, mypy types a factory's list or dict by its items alone."""
    is_container = not default.is_constant and default.text[0] in "[{(" and default.text not in _EMPTY
    if not (is_container and _is_union(shape)):
        return False
    parts = [part for member in shape.members if isinstance(member, Container) for part in member.parts]
    is_nested = any(isinstance(member, Container) for part in parts for member in part.members)
    return is_nested or any(map(_is_union, parts))


def _is_union(shape: Shape) -> bool:
    return len(shape.members) + shape.is_nullable > 1


def _docstring(doc: str) -> list[str]:
    if not doc:
        return []
    escaped = printable(doc.replace("\\", "\\\\")).replace('"""', r"\"\"\"")
    lines = textwrap.wrap(escaped, _DOC_WIDTH, break_long_words=False, break_on_hyphens=False)
    text = "\n".join(lines)
    return [f'"""{text} """' if text.endswith('"') else f'"""{text}"""', ""]
