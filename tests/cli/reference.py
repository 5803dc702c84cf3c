"""Write docs/commands.md from the commands' own declarations."""

import inspect
from typing import Literal, get_args, get_origin, get_type_hints

import typer

from bisector.cli.app import app

_OPENING = """\
# Commands and flags

This page is generated from the commands, and `bisect-driver COMMAND --help` says the same.

`bisect-driver RECIPE` is short for `bisect-driver bisect RECIPE`. `--version` prints the version.
`--install-completion` sets up completion in your shell, and `--show-completion` only prints it.
[Bisecting](bisecting.md#endings) has the exit codes.
"""


def reference_page():
    blocks, shared = [], {}
    for name, command in typer.main.get_command(app).commands.items():
        about, _, example = inspect.cleandoc(command.help).partition("\n\nExample: ")
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        usage = " ".join(["bisect-driver", name, *(_argument(command, a) for a in arguments)])
        own = [_row(_argument(command, each), each) for each in arguments]
        taken = {}
        for flag in command.params:
            if flag.param_type_name == "argument":
                continue
            if heading := flag.rich_help_panel:
                taken.setdefault(heading, []).append(f"`{_names(flag)}`")
                shared.setdefault(heading, {})[flag.name] = _row(_with_value(command, flag), flag)
            else:
                own.append(_row(_with_value(command, flag), flag))
        own += [f"| {_link(heading)} | {', '.join(names)} |" for heading, names in taken.items()]
        blocks += [f"## {name}", f"`{usage}`", about, f"```sh\n{' '.join(example.split())}\n```"]
        blocks.append(_table("Takes", own))
    blocks.append("## Shared flags")
    for heading, rows in shared.items():
        blocks += [f"### {heading}", _table("Flag", rows.values())]
    return "\n".join([_OPENING, *(f"{block}\n" for block in blocks)])


def _value(command, parameter):
    """Give what stands for a value: its choices if it has some, and otherwise its placeholder."""
    kind = get_type_hints(command.callback)[parameter.name]
    choices = get_args(kind) if get_origin(kind) is Literal else ()
    return "|".join(choices) or parameter.metavar or parameter.name.upper()


def _argument(command, parameter):
    text = _value(command, parameter).strip("[]")
    return text if parameter.required else f"[{text}]"


def _names(flag):
    return (flag.secondary_opts or flag.opts)[0]


def _with_value(command, flag):
    if flag.is_flag:
        return ", ".join([*flag.opts, *flag.secondary_opts])
    return f"{flag.opts[0]} {_value(command, flag)}"


def _row(shown, parameter):
    meaning = parameter.help or ""
    if parameter.required and parameter.param_type_name == "option":
        meaning += " Required."
    if getattr(parameter, "multiple", False):
        meaning += " May be repeated."
    if parameter.default is True:
        meaning += " On by default."
    elif parameter.default and not parameter.required:
        meaning += f" The default is `{parameter.default}`."
    return "| `{}` | {} |".format(shown.replace("|", "\\|"), meaning)


def _link(heading):
    return f"[{heading}](#{heading.lower().replace(' ', '-')})"


def _table(title, rows):
    return "\n".join([f"| {title} | Meaning |", "|---|---|", *rows])


if __name__ == "__main__":
    print(reference_page(), end="")
