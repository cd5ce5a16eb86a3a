"""The text of the module: a dataclass for each section."""

from collections.abc import Sequence

from cfgutil._cli.infer.layout import INDENT, Code, Imports, call, fits, quoted
from cfgutil._cli.infer.leaves import ANY, CALLABLE, NUMPY_ARRAY, SPEC, TYPE, Name
from cfgutil._cli.infer.naming import class_names, field_names
from cfgutil._cli.infer.shapes import Container, Section, Shape
from cfgutil._cli.infer.values import Unwritable, Values
from cfgutil._schema.classes.dataclass import CONFIG_KEY
from cfgutil._support.text import cut, printable

_EMPTY = {"[]": "list", "{}": "dict"}


def module_text(sections: Sequence[Section], top: str) -> str:
    writer = _Writer(class_names(sections, top))
    classes = [writer.class_text(section) for section in sections]
    head = writer.imports.paragraphs()
    if f"{SPEC.name}(" in "".join(classes):  # JAX has not annotated that constructor.
        head.insert(0, "# mypy: allow-untyped-calls")
    return "\n\n\n".join(["\n\n".join(head), *classes]) + "\n"


class _Writer:
    def __init__(self, classes: dict[Section, str]) -> None:
        self._classes = classes
        self.imports = Imports(set(classes.values()))
        self._values = Values(self.imports, classes)

    def class_text(self, section: Section) -> str:
        names = field_names(section.fields)
        self.imports.hidden = ()
        decorator = self.imports.short(Name("dataclasses", "dataclass"))
        self.imports.hidden = set(names.values())
        defaults = self._values.defaults[section] = {}
        body = [line for key, name in names.items() for line in self._field(section, key, name)]
        has_default = [key in defaults for key in names]
        options = "frozen=True" if has_default == sorted(has_default) else "frozen=True, kw_only=True"
        head = [f"@{decorator}({options})", f"class {self._classes[section]}:"]
        return "\n".join(head + (body or [f"{INDENT}pass"]))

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
        declaration = f"{name}: {self._annotation(shape)}"
        if default and _misleads_mypy(shape, default):
            cast = self.imports.short(Name("typing", "cast"))
            default = call(cast, Code(quoted(self._annotation(shape))), default)
        statement = _statement(declaration, self._assigned(default, None if name == key else key))
        # With another `#` in it, a comment could hold an order for a linter.
        comment = [f"{INDENT}# {cut(printable(remark), 80).replace('#', '').rstrip()}"] if remark else []
        return [*comment, *statement]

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

    def _assigned(self, default: Code | None, key: str | None) -> Code | None:
        """What follows the `=`. `key` is the one that files have, if the field could not take that name."""
        arguments = []
        if default and default.is_constant:
            if key is None:
                return default
            arguments.append(default.after("default="))
        elif default:
            arguments.append(self._factory(default).after("default_factory="))
        if key is not None:
            arguments.append(Code("metadata={", [Code(f"{quoted(CONFIG_KEY)}: {quoted(key)}")], "}"))
        return call(self.imports.short(Name("dataclasses", "field")), *arguments) if arguments else None

    def _factory(self, default: Code) -> Code:
        if default.items:
            return default.after("lambda: ")
        if str(default) in _EMPTY:
            return Code(self.imports.short(Name("builtins", _EMPTY[str(default)])))
        return Code(default.head.removesuffix("("))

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
    is_container = not default.is_constant and default.head in ("[", "{", "(")
    if not (is_container and default.items and len(shape.members) > 1):
        return False
    parts = [part for member in shape.members if isinstance(member, Container) for part in member.parts]
    has_union = any(len(part.members) + part.is_nullable > 1 for part in parts)
    return has_union or any(isinstance(member, Container) for part in parts for member in part.members)


def _statement(declaration: str, value: Code | None) -> list[str]:
    """Where a formatter would break an annotation, in one of its many ways, it is told to leave the line."""
    lines = [INDENT + declaration] if value is None else value.after(f"{declaration} = ").lines(INDENT)
    if fits(lines[0]):
        return lines
    if value and not value.items and fits(f"{INDENT}{declaration} = ("):
        if fits(f"{INDENT * 2}{value}"):
            return [f"{INDENT}{declaration} = (", f"{INDENT * 2}{value}", f"{INDENT})"]
        if "|" not in declaration and "[" not in declaration:
            return lines
    return [*lines[:-1], f"{lines[-1]}  # fmt: skip"]
