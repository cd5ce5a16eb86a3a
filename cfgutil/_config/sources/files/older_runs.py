"""The config.yaml of an earlier release's run, which has no notes of what it leaves out."""

import re

from cfgutil._schema.given import NOT_GIVEN

_COMMENT = r"(?m)^([ -]*)# (.*): a .*, which has no spelling$"
_EMPTY_MAPPING = r"(?m)^([ -]*)(.*): \{\}\n(?=( +)#)|^\{\}$"
_MASKED = r'(?m)^([ -]*[^\s"#-].*?|[ -]*"[^"]*"): "(\*\*\*|[^"\n]*[:/=]\*\*\*([@&][^"\n]*)?)"$'


def uncommented(text: str) -> str:
    """A value with no spelling was a comment, and becomes `???`."""

    def opened(match: re.Match[str]) -> str:
        """A mapping of nothing but comments was written as `{}`."""
        if match[3] is None:
            return ""
        return f"{match[1]}{match[2]}:\n" if len(match[3]) > len(match[1]) else match[0]

    if not re.search(_COMMENT, text):
        return text
    return re.sub(_COMMENT, rf"\1\2: {NOT_GIVEN}", re.sub(_EMPTY_MAPPING, opened, text))


def unmasked(text: str) -> str:
    """A setting that held a secret had `***` in its place, and becomes `???`."""
    return re.sub(_MASKED, rf"\1: {NOT_GIVEN}", text)
