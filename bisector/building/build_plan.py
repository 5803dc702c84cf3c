"""Build settings together with one toolchain: the key of their builds, and what the steps get."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from bisector.building.candidates import system_of
from bisector.building.machine import tool_stamps
from bisector.building.settings import BuildSettings
from bisector.building.tools import SystemTools, ToolProblem
from bisector.process import System
from bisector.recipe.named import digests, expand
from bisector.text import fingerprint
from bisector.toolchains.choice import Toolchain
from bisector.toolchains.lock import Lock, Request
from bisector.toolchains.provisioner import Provisioner
from bisector.toolchains.requirements import tool_of


class BuildPlan:
    """`key` needs the toolchain only to be solved. `system`, `tools` and `env` fetch it."""

    def __init__(
        self, settings: BuildSettings, toolchain: Toolchain, provisioner: Provisioner
    ) -> None:
        self.settings = settings
        self.toolchain = toolchain
        self._provisioner = provisioner

    @property
    def requests(self) -> list[Request]:
        """What has to be fetched."""
        conda = Request(self.toolchain.conda) if self.toolchain.conda else None
        return [request for request in (self.toolchain.debian, conda) if request]

    @property
    def solved(self) -> bool:
        return all(self._provisioner.known_lock(request) for request in self.requests)

    @cached_property
    def locks(self) -> list[Lock]:
        return [self._provisioner.lock(request, self.toolchain.where) for request in self.requests]

    @cached_property
    def key(self) -> str:
        """All of a build's key but its source and its patches."""
        settings = self.settings
        if self.requests:
            env = settings.env({})
            tools = dict(self.toolchain.env)
        else:
            env = self.env
            tools = self.tools
        keyed = settings.named_variables | {"PREFIX", *settings.recipe.spec.vars}
        keyed |= settings.era_variables.keys()
        parts: list[object] = [
            settings.spec.steps,
            settings.spec.env,
            {name: value for name, value in env.items() if name in keyed} | tools,
            settings.inherited,
            digests(settings.files),
            self._system_key(env),
        ]
        # These are there only if they are in use, so that the keys of other builds stay the same.
        parts += [lock.name for lock in self.locks]
        if (submodules := settings.recipe.spec.source.submodules) is not True:
            parts.append(submodules)
        return fingerprint(*parts)

    @property
    def probe_key(self) -> list[object]:
        """What a run's key needs to know of how the driver was built, besides its files."""
        parts: list[object] = [lock.name for lock in self.locks]
        if identity := system_of(self.toolchain, self.settings).identity:
            parts.append(identity)
        if self.settings.era_variables:
            parts.append(self.settings.era_variables)
        return parts

    @cached_property
    def directories(self) -> list[Path]:
        """Where the fetched parts of the toolchain are."""
        return [self._provisioner.provide(each, self.toolchain.where) for each in self.requests]

    @cached_property
    def system(self) -> System:
        system = system_of(self.toolchain, self.settings)
        for request, path in zip(self.requests, self.directories, strict=True):
            if request.suite:
                system = System(path, shared=self.settings.shared)
            else:
                shared = () if system.own else (*system.shared, path)
                system = replace(system, conda=path, shared=shared)
        return system

    @cached_property
    def tools(self) -> dict[str, str]:
        """The program for each variable of `build.tools`."""
        return SystemTools(self.settings, self.system).newest() | dict(self.toolchain.tools)

    @cached_property
    def env(self) -> dict[str, str]:
        environ = self.system.environ
        own = {name: expand(value, environ) for name, value in self.toolchain.env}
        return own | self.settings.env({**environ, **own})

    @cached_property
    def required(self) -> list[str]:
        return [*self._required_by_name, *self.tools.values()]

    def versions(self) -> list[str]:
        """Name the toolchain's main packages or programs, each with its version."""
        toolchain = self.toolchain
        found = [str(package) for lock in self.locks for package in lock.requested]
        tools = SystemTools(self.settings, system_of(toolchain, self.settings))
        for _, program in toolchain.tools:
            found.append(f"{program} {'.'.join(map(str, tools.version(program)))}".strip())
        if toolchain.root:
            found.append(f"the root {toolchain.root}")
        if toolchain.wrapper:
            found.append(f"the wrapper `{toolchain.wrapper}`")
        return found

    def problems(self) -> list[ToolProblem]:
        return SystemTools(self.settings, self.system).problems(self.tools)

    @property
    def _required_by_name(self) -> list[str]:
        return [tool_of(self.settings.expand(entry)) for entry in self.settings.spec.requires]

    def _system_key(self, env: dict[str, str]) -> object:
        """Identify the tools that are not fetched."""
        if self.toolchain.debian:
            return None
        if identity := system_of(self.toolchain, self.settings).identity:
            return identity
        if self.requests:
            return tool_stamps(self._required_by_name, os.environ)
        return tool_stamps(self.required, {**os.environ, **env})
