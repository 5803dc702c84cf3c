"""Fill the templates. Whatever comes from commits, logs and drivers stays text in them."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bisector.text import counted, duration, plain, short


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def code(text: object) -> str:
    """Markdown for one line, in which nothing is markup, a mention or a link."""
    line = " ".join(plain(str(text)).split())
    ticks = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    pad = " " * ("`" in line)
    return f"{ticks}{pad}{line}{pad}{ticks}" if line else ""


def block(text: object, language: str = "") -> str:
    """The same for many lines."""
    body = plain(str(text)).rstrip("\n")
    fence = "`" * max(3, max(map(len, re.findall("`+", body)), default=0) + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def _finalised(value: object) -> object:
    return value if isinstance(value, Markup) else plain(str(value))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bisector.report"),
        autoescape=lambda name: bool(name and name.endswith(".html")),
        undefined=StrictUndefined,
        finalize=_finalised,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"short": short, "duration": duration, "counted": counted}
    environment.filters |= {"code": code, "block": block}
    return environment
