"""Numbers in probe files: literals as C writes them, and sizes such as `N * 4`."""

import ast
import operator
import re
from collections.abc import Mapping
from contextlib import suppress

_OPERATORS = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.floordiv, ast.FloorDiv: operator.floordiv,
}  # fmt: skip
_UNITS = {"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30}

_WITH_UNIT = re.compile(r"\b(\d+)\s*([KMG]i)\b")
_LONGEST_EXPRESSION = 200
"""Characters. Python's parser can run out of stack on a much longer one."""
_TOO_LARGE = 1 << 48
"""No device can address this many elements."""


def without_units(text: str) -> str:
    """Turn a number such as `4 Ki` into `4096`, for a compiler. Other text stays as it is."""
    return str(whole_number(text, {})) if _WITH_UNIT.fullmatch(text) else text


def whole_number(text: str, variables: Mapping[str, str]) -> int:
    """Evaluate sums and products of integers, `Ki`, `Mi`, `Gi` and the sweep's variables."""

    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(value=int(number)):
                return number
            case ast.Name(id=name) if name in variables:
                return whole_number(variables[name], {})
            case ast.Name(id=name):
                return _UNITS[name]
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -value(operand)
            case ast.BinOp(left=left, op=op, right=right):
                return int(_OPERATORS[type(op)](value(left), value(right)))
        raise KeyError(node)

    try:
        if len(text) > _LONGEST_EXPRESSION:
            raise KeyError(text)
        return value(ast.parse(_WITH_UNIT.sub(r"(\1*\2)", text), mode="eval").body)
    except (SyntaxError, KeyError, ZeroDivisionError, ValueError):
        known = f", or use {', '.join(variables)}" if variables else ""
        raise ValueError(
            f"{text!r} is not a whole number; write it like 4096, 0x1000 or 4 Ki{known}"
        ) from None


def extent(texts: list[str], variables: Mapping[str, str]) -> list[int]:
    """Work out the size along each of up to three dimensions."""
    sizes = [whole_number(text, variables) for text in texts]
    if not 1 <= len(sizes) <= 3 or not all(0 < size < _TOO_LARGE for size in sizes):
        raise ValueError("give one to three sizes, each above 0")
    return sizes


def literal(text: str, number_format: str, variables: Mapping[str, str]) -> int | float:
    """Read one number of a NumPy format such as `i4` or `f8`."""
    if number_format.startswith("f"):
        return _float_literal(text, variables)
    number = whole_number(text, variables)
    bits = 8 * int(number_format[1])
    lowest = -(2 ** (bits - 1)) if number_format.startswith("i") else 0
    if not lowest <= number < lowest + 2**bits:
        raise ValueError(f"{text} does not fit in {bits} bits; change it, or the type")
    return number


def _float_literal(text: str, variables: Mapping[str, str]) -> float:
    # Drop the dot of YAML's `.inf` and `.nan`, and the suffix of C's `1.5f`.
    bare = re.sub(r"\.(?=inf|nan)|(?<=[\d.])f$", "", variables.get(text, text).lower())
    with suppress(ValueError, OverflowError):
        return float.fromhex(bare) if "0x" in bare and "p" in bare else float(bare)
    # `whole_number` would round a division down, which is not what `1 / 3` means for a float.
    if "/" not in text:
        with suppress(ValueError):
            return float(whole_number(text, variables))
    raise ValueError(f"{text!r} is not a number; write it like 0.5, 1e-3 or nan")
