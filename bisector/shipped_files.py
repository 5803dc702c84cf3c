"""Find the recipes and probes that come with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries them inside the package; a checkout has them at its top.
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_ROOT.glob("recipes/*.yaml"))}


def shipped_probes() -> dict[str, Path]:
    return {path.parent.name: path for path in sorted(_ROOT.glob("probes/*/probe.yaml"))}
