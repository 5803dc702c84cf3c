"""List the toolchains that fit some build settings: the installed ones, and those to fetch."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path

from bisector.building.settings import BuildSettings
from bisector.building.tools import SystemTools
from bisector.errors import InputError
from bisector.process import System
from bisector.recipe.named import expand
from bisector.recipe.schema import DebianSpec, ToolchainSpec
from bisector.toolchains import debian, llvm
from bisector.toolchains.choice import Toolchain
from bisector.toolchains.lock import Request
from bisector.toolchains.requirements import malformed, parse_version, split, tool_of, within


def fitting_toolchains(settings: BuildSettings) -> list[Toolchain]:
    """List every toolchain within the settings' bounds. Nothing is fetched for this."""
    spec = settings.spec
    for field, place, entry in _entries(settings):
        if problem := malformed(entry):
            raise InputError(f"{settings.where(field, place)}: {problem}")
    if spec.conda:
        return [_explicit_conda(settings)]
    installed = list(_installed(settings))
    if _user_named_the_system(settings):
        return installed
    if any(settings.variables.get(variable) for variable in spec.tools):
        offered = []  # The user chose a program, and another version would not be that one.
    else:
        offered = [
            toolchain
            for number, offer in enumerate(spec.toolchains)
            for toolchain in _offered(settings, offer, settings.where("toolchains", number))
        ]
    if spec.debian and not installed and not offered:
        return [_root(settings, spec.debian)]
    return installed + offered


def named_toolchain(settings: BuildSettings) -> Toolchain:
    """Describe the machine, or the root or wrapper that the user named, whatever it has."""
    name = "root" if settings.root else "wrapper" if settings.wrapper else "machine"
    return Toolchain(name, root=settings.root, wrapper=settings.wrapper)


def system_of(toolchain: Toolchain, settings: BuildSettings) -> System:
    """Give the system that the toolchain names, without anything that has to be fetched."""
    if toolchain.root:
        return System(Path(toolchain.root), shared=settings.shared)
    if toolchain.wrapper:
        return System(wrapper=toolchain.wrapper, shared=(settings.work,))
    return System()


def _user_named_the_system(settings: BuildSettings) -> bool:
    """A root that the recipe names and nobody has made does not count: it can be provisioned."""
    if settings.root:
        return settings.root_was_typed or Path(settings.root).exists()
    return bool(settings.wrapper)


def _entries(settings: BuildSettings) -> Iterator[tuple[str, str | int, str]]:
    for number, entry in enumerate(settings.spec.requires):
        yield "requires", number, settings.expand(entry)
    for variable, entry in settings.spec.tools.items():
        yield "tools", variable, settings.expand(entry)


def _installed(settings: BuildSettings) -> Iterator[Toolchain]:
    spec, base = settings.spec, named_toolchain(settings)
    if _lacks_the_roots_packages(settings) and not spec.requires and not spec.tools:
        return
    tools = SystemTools(settings, system_of(base, settings))
    for programs in product(*map(tools.fitting, spec.tools)):
        chosen = dict(zip(spec.tools, programs, strict=True))
        if tools.problems(chosen) or not tools.passes_machine_check(chosen):
            continue
        if not programs:
            yield base
            continue
        first_tool = tool_of(next(iter(spec.tools.values())))
        version = tools.version(programs[0])
        yield replace(
            base,
            name="+".join(programs),
            tools=tuple(chosen.items()),
            version=version,
            released=llvm.released(first_tool, version),
        )


def _lacks_the_roots_packages(settings: BuildSettings) -> bool:
    root = settings.spec.debian
    if root is None or _user_named_the_system(settings):
        return False
    return not debian.machine_has(_request(root, settings, {}).packages)


def _explicit_conda(settings: BuildSettings) -> Toolchain:
    spec = settings.spec
    base = named_toolchain(settings)
    if spec.debian and _lacks_the_roots_packages(settings):
        base = _root(settings, spec.debian)
    # $VERSION stays as it is here: the release under test is not a change of toolchain.
    packages = tuple(settings.expand(text, VERSION="${VERSION}") for text in spec.conda)
    return replace(base, name="conda", conda=packages, where=settings.where("conda"))


def _root(settings: BuildSettings, spec: DebianSpec) -> Toolchain:
    request = _request(spec, settings, {})
    return Toolchain(spec.suite, debian=request, where=settings.where("debian"))


def _offered(settings: BuildSettings, offer: ToolchainSpec, where: str) -> Iterator[Toolchain]:
    bounds = [split(entry) for _, _, entry in _entries(settings)]
    for text in offer.versions:
        versions = {
            tool: parse_version(v) for tool, v in {**offer.provides, offer.tool: text}.items()
        }
        if not all(within(versions[tool], bound) for tool, bound in bounds if tool in versions):
            continue
        values = {"TOOL_VERSION": text}
        yield Toolchain(
            f"{offer.debian.suite if offer.debian else 'conda'}:{text}",
            conda=tuple(settings.expand(spec, **values) for spec in offer.conda),
            debian=_request(offer.debian, settings, values) if offer.debian else None,
            env=tuple((name, expand(value, values)) for name, value in offer.env.items()),
            version=versions[offer.tool],
            released=llvm.released(offer.tool, versions[offer.tool]),
            where=where,
        )


def _request(spec: DebianSpec, settings: BuildSettings, values: Mapping[str, str]) -> Request:
    packages = tuple(settings.expand(name, **values) for name in spec.packages)
    return Request(packages, spec.suite, spec.mirror)
