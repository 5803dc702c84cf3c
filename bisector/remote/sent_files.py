"""Choose which of a probe's files go to a test host, and rewrite the paths that name them."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bisector.probing.keys import named_files
from bisector.recipe import Probe


@dataclass(frozen=True)
class SentFiles:
    """Files and the folders that they come from. On the host, each has its path under `root`."""

    files: frozenset[Path]
    folders: frozenset[Path]
    root: Path

    def probe_there(self, probe: Probe) -> Probe:
        """Return the probe as the host is to run it."""
        command = probe.spec.command
        settings = {
            "command": self._command_there(command) if command else None,
            "env": self.with_paths_there(probe.spec.env),
        }
        return replace(
            probe,
            spec=probe.spec.model_copy(update=settings),
            directory=Path(self._path_there(str(probe.directory))),
            plan=self.with_paths_there(probe.plan),
        )

    def with_paths_there(self, value: Any) -> Any:
        """Rewrite the paths of what was sent, wherever they stand in JSON-like data."""
        if isinstance(value, str):
            return self._path_there(value)
        if isinstance(value, Mapping):
            return {key: self.with_paths_there(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.with_paths_there(item) for item in value]
        return value

    def _path_there(self, text: str) -> str:
        if not text.startswith("/"):
            return text
        path = Path(os.path.normpath(text))
        return f"{self.root}{path}" if path in self.files or path in self.folders else text

    def _command_there(self, command: str) -> str:
        """Rewrite each program that the command names by its full path."""
        for file in self.files:
            if os.access(file, os.X_OK):
                whole_path = rf"(?<![\w/.}}-]){re.escape(str(file))}(?![\w.-])"
                replacement = self._path_there(str(file)).replace("\\", r"\\")
                command = re.sub(whole_path, replacement, command)
        return command


def files_to_send(
    probe: Probe, env: Mapping[str, str], ignored: list[Path], root: Path
) -> SentFiles:
    """Choose the probe's own files, and those that its command names beside it or the recipe."""
    folders = frozenset({probe.directory, Path(env.get("RECIPE_DIR", probe.directory))})
    files = set(probe.files)
    for file in named_files(probe, env, ignored):
        if any(file.is_relative_to(folder) for folder in folders):
            files.add(file)
    for file in probe.files:
        if file.suffix == ".py":  # It may import the modules beside it.
            files.update(file.parent.glob("*.py"))
    return SentFiles(frozenset(Path(os.path.normpath(file)) for file in files), folders, root)
