"""Taking the secrets out of git's diff. It also covers files that the program has never read."""

import re

from cfgutil._support.credentials import names_credential, without_credentials
from cfgutil._support.known_secrets import SECRETS, holds_key
from cfgutil._support.text import MASK

# `api_key: str = "abc"`, `os.environ["HF_TOKEN"] = "abc"`, and `api_key   = "abc"` in an aligned table.
_QUOTED = r"""(?<![\w-])(?P<name>[\w-]+)(?:["']\]?)?[ \t]*
    (?::[ \t]*\w[\w.| ]{0,99}(?:\[[^\n=]{0,99}\])?[ \t]*=|[:=])[ \t]*
    (?P<quote>["'])(?P<secret>[^"'\n]+)(?P=quote)"""

# `api_key: abc` in YAML, `api_key = abc` in an INI file, and `HF_TOKEN=abc` or `--api-key abc` in a shell.
_BARE = r"""(?<![\w-])(?P<dashes>--)?(?P<name>[\w-]+)(?:[ \t]*[:=][ \t]*|(?(dashes)[ \t]+|(?!)))
    (?=(?P<secret>[^\s"'\#\[{|>\\-][^\s"']{0,4096})(?!\S))"""

_NO_VALUE = r"(?i)null|none|true|false|~|\?\?\?|\.\.\.|[${].*"


def without_secrets(diff: str) -> str:
    files = re.split(r"(?m)^(?=diff --git )", SECRETS.masked_inside(diff))
    return "".join(map(_masked_file, files))


def _masked_file(text: str) -> str:
    """In Python, what follows a credential's name without quotes is a variable or a type, and stays."""
    is_python = re.match(r'diff --git .*\.(py|pyi|ipynb)"?\n', text) is not None
    text = without_credentials(text, is_code=True)
    for pattern in [_QUOTED] if is_python else [_QUOTED, _BARE]:
        text = _masked(text, pattern)
    return text


def _masked(text: str, pattern: str) -> str:
    kept, position = [], 0
    for match in filter(_is_secret, re.finditer(pattern, text, re.VERBOSE)):
        start, end = match.span("secret")
        if start >= position:
            kept += [text[position:start], MASK]
            position = end
    return "".join(kept) + text[position:]


def _is_secret(match: re.Match[str]) -> bool:
    name, value = match["name"], match["secret"]
    if re.fullmatch(_NO_VALUE, value) or value in SECRETS.public:
        return False
    return holds_key(name, value) if name.isupper() else names_credential(name)
