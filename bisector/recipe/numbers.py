"""Numbers in probe files: literals as C writes them, and sizes such as `N * 4`."""

import ast
import operator
import re
from collections.abc import Mapping

_OPERATORS = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.floordiv, ast.FloorDiv: operator.floordiv,
}  # fmt: skip
_UNITS = {"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30}

_WITH_UNIT = re.compile(r"\b(\d+)\s*([KMG]i)\b")


def without_units(text: str) -> str:
    """`4 Ki` as a compiler would take it. Other text stays."""
    return str(whole_number(text, {})) if _WITH_UNIT.fullmatch(text) else text


def whole_number(text: str, variables: Mapping[str, str]) -> int:
    """The value of sums and products of integers, `Ki`, `Mi`, `Gi` and the sweep's variables."""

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
        if len(text) > 200:
            raise KeyError(text)
        return value(ast.parse(_WITH_UNIT.sub(r"(\1*\2)", text), mode="eval").body)
    except (SyntaxError, KeyError, ZeroDivisionError, ValueError):
        known = f", or use {', '.join(variables)}" if variables else ""
        raise ValueError(
            f"{text!r} is not a whole number; write it like 4096, 0x1000 or 4 Ki{known}"
        ) from None


def literal(text: str, form: str, variables: Mapping[str, str]) -> int | float:
    """One number of the NumPy format `form`."""
    if form[0] != "f":
        number, bits = whole_number(text, variables), 8 * int(form[1])
        low = -(1 << bits - 1) if form[0] == "i" else 0
        if not low <= number < low + (1 << bits):
            raise ValueError(f"{text} does not fit in {bits} bits; change it, or the type")
        return number
    bare = re.sub(r"\.(?=inf|nan)|(?<=[\d.])f$", "", variables.get(text, text).lower())
    try:
        return float.fromhex(bare) if "0x" in bare and "p" in bare else float(bare)
    except (ValueError, OverflowError):
        try:
            return float(whole_number(text, variables)) if "/" not in text else float("")
        except ValueError:
            raise ValueError(f"{text!r} is not a number; write it like 0.5, 1e-3 or nan") from None
