"""Keep secrets out of all that is stored or shown.

A secret is the value of a variable whose name looks secret, a password in a URL, or text in the
shape of a well-known token or key. It is known when a build or a probe runs, so it is masked there.

A secret in a flag is replaced by a *stand-in* as soon as the flag is read. The stand-in has the
variable's name and a hash of the value. Only keys and the process that needs it get the value back.
"""

import hashlib
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from bisector.errors import MissingSecret

T = TypeVar("T")

_SECRET_NAME = re.compile(
    r"(?:TOKENS?|SECRETS?|PASSW(?:OR)?D|PASSPHRASE|CREDENTIALS?|COOKIES?|APIKEY|AUTHORIZATION)"
    r"(?![A-Z])|(?<![A-Z])(?:AUTH|KEY|PAT|JWT|WEBHOOK)(?![A-Z])|_(?:PASS|PWD)$",
    re.IGNORECASE,
)
_NOT_A_SECRET = re.compile(r"none|null|true|false|auto|default|unset|\d{0,7}|.{0,3}", re.IGNORECASE)
_SHORTEST_INSIDE_A_WORD = 12
"""A shorter secret may be part of an ordinary word by chance, so it has to stand alone."""

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")
_URL_PASSWORD = re.compile(r"://[^/\s:]*:([^/\s]+)@")
# Every shape has a fixed start. Rules that go by entropy would take hashes and mangled names too.
_SHAPES = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|gl(?:pat|cbt|dt|rt|ptt|ft|oas)-[\w.-]{16,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}|ya29\.[\w-]{20,}|xox[abeprs]-[\w-]{10,}"
    r"|pypi-AgE[\w-]{20,}|npm_[A-Za-z0-9]{30,}|hf_[A-Za-z0-9]{30,}|dckr_pat_[\w-]{20,}"
    r"|[sr]k_live_\w{16,}|sk-(?:ant-|proj-)[\w-]{20,}|sk-[A-Za-z0-9]{40,}"
    r"|eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]*|hooks\.slack\.com/services/[\w/]+"
    r")"
    r"|(?<=Bearer )[\w.~+/=-]{16,}|(?<=[Aa]uthorization: Basic )[\w+/=]{8,}"
    r"|(?<=[?&]token=)[\w.%-]{8,}|(?<=_token=)[\w.%-]{16,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
    r"(?:(?:\s|\\n)+(?:[\w+/=]{16,}|[\w+/]+=+|[\w-]+: .*))*"
    r"(?:[\s\w+/=\\]{0,80}-----END [A-Z ]+-----)?"
)
_UNNAMED = "SECRET"
STAND_IN = re.compile(r"hidden-(\w+)-[0-9a-f]{12}")

_names: dict[str, str] = {}
"""For each secret that this process has met, the variable that holds it."""
_values: dict[str, str] = {}
"""For each stand-in that this process has met, its secret."""


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def remember(variables: Mapping[str, str]) -> None:
    """Learn the secrets among these variables, and mask them from now on."""
    for name, value in variables.items():
        if is_secret_name(name) and _could_be_secret(value):
            _names.setdefault(value, name)
            long_lines = (s for s in value.split() if len(s) >= 2 * _SHORTEST_INSIDE_A_WORD)
            _names.update(dict.fromkeys(long_lines, name))
        elif "@" in value:
            for password in filter(_could_be_secret, _URL_PASSWORD.findall(value)):
                _names.setdefault(password, _UNNAMED)


def _could_be_secret(value: str) -> bool:
    is_a_path = value.startswith("/") and os.path.exists(os.path.dirname(value) + "/.")
    return not (is_a_path or _NOT_A_SECRET.fullmatch(value) or STAND_IN.fullmatch(value))


def masked(text: str) -> str:
    """Replace each secret by the name of its variable, as in `$API_TOKEN`."""
    text = without_credentials(text)
    text = _known(tuple(_names)).sub(lambda match: f"${_names[match[0]]}", text)
    return _SHAPES.sub(f"${_UNNAMED}", text)


def without_credentials(text: str) -> str:
    """Remove the user name and password from every URL."""
    return _URL_CREDENTIALS.sub("", text)


def _long_secrets() -> list[str]:
    """List the secrets that are too long to turn up in a file by chance."""
    return [secret for secret in _names if len(secret) >= _SHORTEST_INSIDE_A_WORD]


def holds_a_secret(file: Path) -> bool:
    """Search a file. A program may have the shapes of keys in it, so only text is held to those."""
    content = file.read_bytes()
    if any(os.fsencode(secret) in content for secret in _long_secrets()):
        return True
    return b"\0" not in content and _SHAPES.search(os.fsdecode(content)) is not None


@lru_cache(maxsize=4)
def _known(secrets: tuple[str, ...]) -> re.Pattern[str]:
    patterns = [
        re.escape(s) if len(s) >= _SHORTEST_INSIDE_A_WORD else rf"(?<![\w$]){re.escape(s)}(?!\w)"
        for s in sorted(secrets, key=len, reverse=True)
    ]
    return re.compile("|".join(patterns) or "(?!)")


def with_each_text(data: T, change: Callable[[str], str]) -> T:
    """Copy text, a record or a collection, with all the text in it changed."""
    copy: Any = data
    if isinstance(data, str) and not isinstance(data, Enum):
        copy = change(data)
    elif isinstance(data, Mapping):
        copy = {with_each_text(k, change): with_each_text(v, change) for k, v in data.items()}
    elif type(data) in (list, tuple):
        copy = type(copy)(with_each_text(each, change) for each in copy)
    elif is_dataclass(data):
        values = {f.name: getattr(data, f.name) for f in fields(data) if f.init}
        copy = replace(copy, **{name: with_each_text(v, change) for name, v in values.items()})
    return cast(T, copy)


def sealed_variable(name: str, value: str) -> str:
    """Give a stand-in for a variable's value if that holds a secret, and otherwise the value."""
    if STAND_IN.fullmatch(value):
        return value
    remember({name: value})
    is_secret = value in _names or _SHAPES.search(value) or _URL_CREDENTIALS.search(value)
    return _stand_in(name, value) if is_secret else value


def sealed_command(command: str) -> str:
    """Put stand-ins for the secrets that the user's shell has expanded into a command."""
    remember(os.environ)
    for secret in sorted(_long_secrets(), key=len, reverse=True):
        if secret in command:
            command = command.replace(secret, _stand_in(_names[secret], secret))
    for password in _URL_PASSWORD.findall(command):
        if "$" not in password and not STAND_IN.fullmatch(password):
            command = command.replace(f":{password}@", f":{_stand_in(_UNNAMED, password)}@")
    return _SHAPES.sub(lambda match: _stand_in(_UNNAMED, match[0]), command)


def _stand_in(name: str, secret: str) -> str:
    text = f"hidden-{name}-{hashlib.sha256(os.fsencode(secret)).hexdigest()[:12]}"
    learn_stand_ins({text: secret})
    return text


def stand_ins() -> dict[str, str]:
    """Give the secrets that a worker or a test host needs to run this process's commands."""
    return dict(_values)


def learn_stand_ins(secrets: Mapping[str, str]) -> None:
    _values.update(secrets)
    for text, secret in secrets.items():
        _names.setdefault(secret, STAND_IN.sub(r"\1", text))


def secret_behind(stand_in: str) -> str | None:
    """Give the secret, if it can be had. An earlier invocation's comes from the environment."""
    name = STAND_IN.sub(r"\1", stand_in)
    if stand_in not in _values and name in os.environ:
        learn_stand_ins({stand_in: os.environ[name]})
    return _values.get(stand_in)


def revealed(text: str) -> str:
    """Put the secrets back, or raise MissingSecret."""

    def secret_of(match: re.Match[str]) -> str:
        if (secret := secret_behind(match[0])) is None:
            raise MissingSecret(
                f"this needs the secret {match[1]} again, which was not stored; put it in the "
                f"environment, as in `{match[1]}=... bisect-driver ...`"
            )
        return secret

    return STAND_IN.sub(secret_of, text)


def revealed_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Give a process's environment with its secrets back in place, and learn those."""
    env = {name: revealed(value) for name, value in variables.items()}
    remember(env)
    return env


remember(os.environ)
