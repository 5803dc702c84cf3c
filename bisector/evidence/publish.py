"""Take out of a report what is the user's own: their home, their variables, their passwords."""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from bisector.probing.keys import DRIVER_VARIABLE
from bisector.text import plain, without_credentials

SECRET = re.compile(r"TOKEN|SECRET|PASSW|_PASS$|CREDENTIAL|AUTH|(?:^|_)KEY|COOKIE", re.IGNORECASE)
_SHORTEST = 12


def scrubber(
    own: Collection[str], facts: Collection[str], *, logs: bool = True
) -> Callable[[Any], Any]:
    """A function that cleans all the text in plain data.

    `own` are the variables that the recipe sets. `facts` is text that the report is about, such as
    a hash, which stays even if some variable holds it too.
    """
    others = {
        name: value
        for name, value in os.environ.items()
        if value and (SECRET.search(name) or not (name in own or DRIVER_VARIABLE.fullmatch(name)))
    }
    hidden = {
        value: f"${name}"
        for name, value in others.items()
        if len(value) >= (4 if SECRET.search(name) else _SHORTEST) and not os.path.exists(value)
        if not any(value in fact for fact in facts)
    }
    values = re.compile("|".join(map(re.escape, sorted(hidden, key=len, reverse=True))) or "(?!)")
    # A log may hold the output of `env`.
    listed = re.compile(r"(?m)^(?:export |declare -x )?(\w+)=.*$")
    homes = {str(home) for home in (Path.home(), Path.home().resolve()) if home != Path("/")}
    home = re.compile(rf"(?:{'|'.join(map(re.escape, homes)) or '(?!)'})(?![\w.-])")

    def clean(value: Any) -> Any:
        if isinstance(value, str):
            text = values.sub(lambda m: hidden[m[0]], plain(value))
            dump = re.search(r"(?m)^(?:export |declare -x )?PATH=", text) and logs

            def line(match: re.Match[str]) -> str:
                name = match[1]
                known = name in own or DRIVER_VARIABLE.fullmatch(name)
                private = (name.isupper() and SECRET.search(name)) or (
                    not known and (dump or name in others)
                )
                return "(a variable)" if private and (logs or "$" not in match[0]) else match[0]

            return home.sub("~", without_credentials(listed.sub(line, text)))
        if isinstance(value, dict):
            return {clean(key): clean(item) for key, item in value.items()}
        return [clean(item) for item in value] if isinstance(value, list | tuple) else value

    return clean
