"""`bisect-driver schema [recipe|probe]`."""

import json
from typing import Annotated, Literal

import typer


def schema_command(
    kind: Annotated[Literal["recipe", "probe"], typer.Argument(help="Of which file.")] = "recipe",
) -> None:
    """Print JSON Schema, for an editor to check and complete recipes or probe files with.

    Example: bisect-driver schema > recipe.schema.json
    """
    from bisector.recipe.json_schema import json_schema

    print(json.dumps(json_schema(kind), indent=1))
