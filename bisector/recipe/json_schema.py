"""JSON Schema for editors, as lenient as the loader is about how a value is written."""

from typing import Any

from bisector.recipe.probe_schema import ProbeSpec
from bisector.recipe.schema import RecipeSpec
from bisector.records import Json

_SCALAR = ["string", "number", "boolean"]
_ALSO_A_NAME = ("#/$defs/ProbeSpec", "#/$defs/ExpectSpec")
_ALSO_ALONE = ({"$ref": "#/$defs/IrSpec"}, {"$ref": "#/$defs/BuiltFromSpec"})


def json_schema(kind: str) -> Json:
    """For a `recipe` or a `probe` file."""
    schema = (RecipeSpec if kind == "recipe" else ProbeSpec).model_json_schema()
    # A recipe that extends another needs nothing of its own.
    for part in (schema, schema["$defs"].get("BuildSpec", {})):
        part.pop("required", None)
    probe = schema if kind == "probe" else schema["$defs"]["ProbeSpec"]
    probe["properties"]["piglit"] = {"type": "array", "items": {"type": "string"}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_lenient(schema)}


def _lenient(node: Any) -> Any:
    """Every scalar is read as text, and a list of one may be written as that one."""
    if isinstance(node, list):
        return [_lenient(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _lenient(value) for key, value in node.items()}
    if node.get("$ref") in _ALSO_A_NAME:
        return {"anyOf": [node, {"type": "string"}]}
    if node.get("type") in ("string", "number", "integer"):
        node["type"] = _SCALAR
    elif node.get("items") in _ALSO_ALONE:
        return {"anyOf": [node, node["items"]]}
    elif node.get("type") == "array":
        node["type"] = ["array", *_SCALAR]
    elif node.get("type") == "object" and "properties" in node:
        node |= {"additionalProperties": False, "patternProperties": {"^x-": {}}}
    return node
