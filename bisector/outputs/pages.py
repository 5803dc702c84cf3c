"""Fill the templates. Text from commits, logs and drivers is never taken for markup."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bisector.masking import masked
from bisector.text import counted, plain, short


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def code(text: object) -> str:
    """Quote one line as Markdown code, in which nothing is markup, a mention or a link."""
    line = " ".join(plain(str(text)).split())
    if not line:
        return ""
    ticks = "`" * (_longest_backticks(line) + 1)
    if "`" in line:  # Markdown drops these spaces, which keep it apart from the quotes.
        line = f" {line} "
    return f"{ticks}{line}{ticks}"


def block(text: object, language: str = "") -> str:
    """Quote many lines as a fenced Markdown block that the text cannot close."""
    body = plain(str(text)).rstrip("\n")
    fence = "`" * max(3, _longest_backticks(body) + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def _longest_backticks(text: str) -> int:
    return max((len(run) for run in re.findall("`+", text)), default=0)


def _finalised(value: object) -> object:
    """Remove escapes, control characters and secrets from a value, before it is quoted."""
    return value if isinstance(value, Markup) else masked(plain(str(value)))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bisector.outputs"),
        autoescape=lambda name: bool(name and name.endswith(".html")),
        undefined=StrictUndefined,
        finalize=_finalised,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"short": short, "counted": counted, "code": code, "block": block}
    return environment
