"""Telling a credential by its name or by its form. The answer depends on nothing but the text."""

import functools
import re
from collections.abc import Container

from cfgutil._support.text import MASK

_ENDINGS = """
    password passwd passphrase authorization apikey api_key api_keys api_secret api_token
    access_key account_key license_key openai_key private_key secret_key wandb_key
    app_secret client_secret consumer_secret jwt_secret webhook_secret
    access_token auth_token bearer_token bot_token gh_token github_token gitlab_token hf_token hub_token
    huggingface_token oauth_token refresh_token sas_token session_token slack_token wandb_token
"""
_OF_NAMES = tuple(f"_{ending}" for ending in _ENDINGS.split())
_OF_VARIABLES = (*_OF_NAMES, "_token", "_key", "_secret", "_credential", "_credentials")

# Each of these patterns has the credential as its group `secret`.
_KEY = r"""(?<![A-Za-z0-9])(?P<secret>
    sk-(?=[\w-]{0,99}[A-Za-z0-9]{16})(?=[\w-]{0,99}[0-9A-Z])[\w-]{20,}  # OpenAI, Anthropic
  | hf_[A-Za-z0-9]{30,}                                       # Hugging Face
  | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}
  | A[KS]IA[0-9A-Z]{16}\b | AIza[\w-]{35}                     # AWS, Google
  | xox[abprs]-[\w-]{20,} | hooks\.slack\.com/services/[\w/]{20,}
  | wandb_v1_\w{30,}
  | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}                     # A JSON web token
  | -----BEGIN\ [A-Z ]*PRIVATE\ KEY-----[\s\S]*?(?:-----END\ [A-Z ]*-----\n?|\Z)
)"""

# A password may have a bare @ in it, so it reaches to the last one before the path.
# In `docker://image:tag@sha256:...` there is none.
_PASSWORD = r"""://[^\s/:@"']*:(?P<secret>[^\s/"']+)@(?!sha256:)"""

# A flag, a URL's query, code or a repr: `api_key=abc`, `api_key = 'abc'` and `'api_key': 'abc'`.
# The value is only looked ahead at, since it may hold a name and a value of its own.
_NAMED = r"""(?<![\w-])(?P<name>[\w-]+)(?:["']?\ ?[:=]\ ?(?=["'])|=)(?P<quote>["'])?
    (?=(?P<secret>(?(quote)[^"'\n]{1,4096}|[^\s"'&;,()]{1,4096})))"""

_PLACEHOLDER = r"\*\*\*|\.\.\.|None|True|False|\$?\{.*|\$[A-Z_]+"

_HINT = r"[=@:]|[\w-]{16}|-----"
"""Text that has none of this has no credential, and most text in a config is such."""


@functools.lru_cache(maxsize=4096)
def names_credential(name: object) -> bool:
    """Whether a field, key or flag is named like a credential. `eos_token` and `prompt_key` are not."""
    return isinstance(name, str) and _words_of(name).endswith(_OF_NAMES)


def is_credential(name: object, value: object) -> bool:
    return isinstance(value, str) and bool(value) and names_credential(name)


def variable_names_credential(name: str) -> bool:
    """For an environment variable, an ending such as `_TOKEN` or `_KEY` is enough."""
    return _words_of(name).endswith(_OF_VARIABLES)


def credentials_in(text: str) -> list[str]:
    """The well-known keys, the passwords of URLs, and the values that follow a credential's name."""
    return [text[start:end] for start, end in _spans(text)]


def has_masked_credential(text: str) -> bool:
    """Whether a mask stands where a credential would. Elsewhere, stars may be anything."""
    if MASK not in text:
        return False
    stand_in = "\0"
    return f"Bearer {MASK}" in text or stand_in in credentials_in(text.replace(MASK, stand_in))


def without_credentials(text: str, *, is_code: bool = False, but: Container[str] = ()) -> str:
    """In code, what follows `api_key=` without quotes is a variable, and stays."""
    kept, position = [], 0
    for start, end in _spans(text, is_code):
        if text[start:end] in but:
            continue
        if start >= position:
            kept += [text[position:start], MASK]
        position = max(position, end)
    return "".join(kept) + text[position:]


def _spans(text: str, is_code: bool = False) -> list[tuple[int, int]]:
    if (len(text) < 16 and text.isidentifier()) or not re.search(_HINT, text):
        return []
    matches = (match for pattern in _patterns() for match in pattern.finditer(text))
    return sorted(match.span("secret") for match in matches if _is_secret(match, is_code))


def _is_secret(match: re.Match[str], is_code: bool) -> bool:
    if re.fullmatch(_PLACEHOLDER, match["secret"]):
        return False
    if "name" not in match.groupdict():
        return True
    return names_credential(match["name"]) and (bool(match["quote"]) or not is_code)


@functools.cache
def _patterns() -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.VERBOSE) for pattern in (_KEY, _PASSWORD, _NAMED)]


def _words_of(name: str) -> str:
    """Each word in lower case, after an underscore."""
    is_snake_case = name.islower() and name.isidentifier()
    return "_" + (name if is_snake_case else re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name).lower())
