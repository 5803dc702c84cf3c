"""Look for the tools of `build.tools` and `build.requires` in one system."""

from collections.abc import Mapping
from dataclasses import dataclass

from bisector.building.settings import BuildSettings
from bisector.process import System
from bisector.toolchains.requirements import split, tool_of, unmet, variants, version_of


@dataclass(frozen=True)
class ToolProblem:
    """Why a system cannot build: a tool is missing or wrong, or the system cannot be entered."""

    message: str
    missing_tool: str | None = None


class SystemTools:
    """What one system has of the tools that some build settings ask for."""

    def __init__(self, settings: BuildSettings, system: System) -> None:
        self._settings = settings
        self.system = system
        self._env = settings.env(system.environ)
        self._search = self._env.get("PATH")

    def fitting(self, variable: str) -> list[str]:
        """List one program of each version that the variable's bounds allow, the newest first."""
        bounds = split(self._settings.expand(self._settings.spec.tools[variable]))[1]
        by_version: dict[tuple[int, ...], str] = {}
        for program in self._programs(variable):
            if not unmet(program + bounds, self.system, self._search):
                by_version.setdefault(self.version(program), program)
        return list(by_version.values())

    def newest(self) -> dict[str, str]:
        """Give each variable the newest program that fits, or else one to name in an error."""
        return {
            variable: [*self.fitting(variable), *self._programs(variable), tool_of(entry)][0]
            for variable, entry in self._settings.spec.tools.items()
        }

    def version(self, program: str) -> tuple[int, ...]:
        return version_of(program, self.system, self._search)

    def problems(self, chosen: Mapping[str, str]) -> list[ToolProblem]:
        """Check `requires`, and the programs that were chosen for the variables of `tools`."""
        settings, system = self._settings, self.system
        if system.problem:
            where = settings.where("root" if system.root else "wrapper")
            return [ToolProblem(f"{where}: {system.problem}")]
        entries = [
            (settings.where("requires", n), settings.expand(entry))
            for n, entry in enumerate(settings.spec.requires)
        ]
        entries += [
            (settings.where("tools", variable), chosen[variable] + split(settings.expand(entry))[1])
            for variable, entry in settings.spec.tools.items()
        ]
        inside = "" if system.own else f" in {system.root or 'the wrapper'}"
        problems = []
        for where, entry in entries:
            if problem := unmet(entry, system, self._search):
                missing = not system.which(tool_of(entry), self._search)
                tool = tool_of(entry) if missing and system.own else None
                problems.append(ToolProblem(f"{where}: {problem}{inside}", tool))
        return problems

    def passes_machine_check(self, chosen: Mapping[str, str]) -> bool:
        """Run the recipe's `machine-check`, which looks for what is not a program."""
        script = self._settings.spec.machine_check
        env = {**self._env, **chosen, "RECIPE_DIR": str(self._settings.home("machine_check"))}
        assignments = [f"{name}={value}" for name, value in env.items()]
        command = ["env", *assignments, "/bin/sh", "-c", script]
        return not script or self.system.run(command).returncode == 0

    def _programs(self, variable: str) -> list[str]:
        """List the user's own choice, or else all that have the tool's name.

        Where conda's packages have the tool, the machine's other versions are not on offer.
        """
        if choice := self._env.get(variable):
            return [choice]
        tool = tool_of(self._settings.expand(self._settings.spec.tools[variable]))
        conda = self.system.conda
        if conda and (conda / "bin" / tool).is_file():
            return [str(conda / "bin" / tool)]
        return variants(tool, self.system, self._search)
