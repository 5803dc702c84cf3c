"""Read the user's own conda configuration, as far as it says how to reach conda-forge."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from bisector.errors import InputError

CHANNEL = "conda-forge"
_FOLDERS = ("/etc/conda", "/var/lib/conda", "$CONDA_ROOT", "$XDG_CONFIG_HOME/conda")
_FOLDERS_OF_THE_USER = ("~/.config/conda", "~/.conda", "~", "$CONDA_PREFIX")


@dataclass(frozen=True)
class CondaSettings:
    mirrors: list[str]
    """Addresses that stand for the channel's own."""
    variables: dict[str, str]
    """The proxies and the certificates, as a client reads them from its environment."""


def conda_settings() -> CondaSettings:
    """Raises InputError for a file that cannot be read."""
    settings: dict[str, Any] = {}
    for file in _files():
        settings |= _read(file)
    for key in ("channel_alias", "ssl_verify"):
        settings[key] = os.environ.get(f"CONDA_{key.upper()}") or settings.get(key)

    def table(key: str) -> dict[str, Any]:
        return settings[key] if isinstance(settings.get(key), dict) else {}

    mirrors = table("mirrored_channels").get(CHANNEL) or []
    if not mirrors and (home := table("custom_channels").get(CHANNEL) or settings["channel_alias"]):
        mirrors = [f"{str(home).rstrip('/')}/{CHANNEL}"]
    proxies = table("proxy_servers")
    variables = {f"{kind}_proxy": str(proxies[kind]) for kind in ("http", "https") & proxies.keys()}
    if (certificates := Path(str(settings["ssl_verify"])).expanduser()).is_file():
        variables["SSL_CERT_FILE"] = str(certificates)
    return CondaSettings([f"{os.path.expandvars(url).rstrip('/')}/" for url in mirrors], variables)


def _files() -> Iterator[Path]:
    """List them in conda's order, in which a later one outweighs an earlier one."""
    for name in (*_FOLDERS, *_FOLDERS_OF_THE_USER):
        folder = Path(os.path.expandvars(name)).expanduser()
        files = [folder / ".condarc", folder / "condarc", *sorted(folder.glob("condarc.d/*.y*ml"))]
        yield from filter(os.path.isfile, files)
    yield from filter(os.path.isfile, [Path(os.environ.get("CONDARC", "")).expanduser()])


def _read(file: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(file.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(
            f"{file} cannot be read; mend it, as conda needs it too: {error}"
        ) from None
    return settings if isinstance(settings, dict) else {}
