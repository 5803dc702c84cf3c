import psutil
import pytest

from bisector import InputError, Overrides, load_probe, load_recipe
from bisector.recipe.fields import parse_time

RECIPE = """\
version: 1
source:
  repo: .
  good: v1
build:
  steps:
    - make
probes:
  app:
    command: ./check
    timeout: 10s
"""


def load(tmp_path, content, **overrides):
    path = tmp_path / "récipe file.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_recipe(path, Overrides(**overrides))


@pytest.mark.parametrize(
    "content",
    [
        RECIPE.encode("utf-8-sig"),
        RECIPE.encode("utf-16"),
        RECIPE.replace("\n", "\r\n"),
        RECIPE.replace("\n", "  \n"),
        f"---\n{RECIPE}...\n",
        f"{RECIPE}---\n",
        RECIPE.rstrip(),
        RECIPE.replace("  steps:\n    - make", "  steps: make"),
        "x-base: &base {timeout: 10}\n" + RECIPE.replace("timeout: 10s", "<<: *base"),
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(tmp_path, content):
    assert load(tmp_path, content).spec == load(tmp_path, RECIPE).spec


@pytest.mark.parametrize("revision", ["1.10", "010", "no", "0123456", "1e3", "2024-01-02", "1:30"])
def test_revisions_stay_text(tmp_path, revision):
    assert load(tmp_path, RECIPE.replace("v1", revision)).spec.source.good == revision


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("10s", 10),
        ("2 min", 120),
        ("45", 45),
        ("1h 30m", 5400),
        ("1.5 Hours", 5400),
        ("5ms", 0.005),
    ],
)
def test_times(text, seconds):
    assert parse_time(text) == seconds


@pytest.mark.parametrize("text", ["", "0", "-3", "1,5s", "1 30", "soon", "1:30", "5 mss2"])
def test_what_is_no_time(text):
    with pytest.raises(ValueError, match="is not a time"):
        parse_time(text)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("  good: v1", "  good: v1\n  good: v2", 5, "given twice (first on line 4)"),
        ("  good", "\tgood", 4, "a tab"),
        ("version: 1", "version: 2\nfuture: x", 1, "upgrade"),
        ("timeout", "timout", 11, "did you mean `timeout`"),
        ("10s", "ten", 11, "not a time"),
        ("- make", "- echo a: b", 7, "single quotes"),
        ("- make", "- make\n      - make install", 7, "indented too far"),
        ("./check", "! ./check", 10, "leading `!`"),
        ("./check", "\u201c./check\u201d", 10, "typographic quote"),
        ("  good", "\u00a0\u00a0good", 4, "no-break"),
        ("good: v1", "good:", 4, "has no value"),
        ("timeout: 10s", "bad-if: '('", 11, "not a regular expression"),
        ("timeout: 10s", "metric: {pattern: x, better: higher}", 11, "parentheses"),
        ("timeout: 10s", "kernel: k.cl", 11, "exclude each other"),
        ("  steps:\n    - make", "  requires: [cc]", 5, "build.steps: is missing"),
        ("    command: ./check\n    timeout: 10s", "    use: vector-ad", 10, "`vector-add`"),
        (RECIPE, f"```yaml\n{RECIPE}```\n", 1, "Markdown fence"),
        (RECIPE, "# nothing\n", 1, "empty"),
        (RECIPE, f"{RECIPE}---\n{RECIPE}", 12, "second YAML document"),
        (RECIPE, "make install\n", 1, "expected `key: value` lines"),
        ("version: 1", "version: one", 1, "write `version: 1`"),
        ("good: v1", "good:\u00a0v1\n  bad: v2", 5, "no-break"),
        ("./check", r'"grep \d"', 10, "a backslash is only a backslash"),
        ("./check", r'"printf \0"', 10, "no command can take"),
        ("./check", "echo a: b", 10, "single quotes"),
        ("./check", "[ -f done ]", 10, "if it starts with `[`"),
        ("./check", "{{ name }}", 10, "a key must be a plain name"),
        ("timeout: 10s", "<<: base", 11, "an alias of a mapping"),
        ("  repo: .\n  good: v1", "  repo:.", 2, "a space after each colon"),
        ("- make", "- make\n  eras: old", 8, "expected a list"),
        ("timeout: 10s", "bad-if: ''", 11, "matches everything"),
        ("timeout: 10s", "env: {A=1: ''}", 11, "cannot name a variable"),
        ("timeout: 10s", "global: 4", 11, "`global` is only for a kernel probe"),
        ("timeout: 10s", "metric: {better: higher}", 11, "needs a `pattern`"),
        ("timeout: 10s", "files: data/*.bin", 11, "nothing matches data/*.bin"),
        ("    command: ./check\n", "", 9, "needs one of: use, command"),
        (RECIPE, "version: 1\nbuild: {steps: make}", 1, "no probe; add one"),
        ("repo: .", "releases: [1.0 1.1]", 3, "separate them with commas"),
        ("repo: .", "releases: [1.0, 1.0]", 3, "listed twice"),
        ("good: v1", "releases: [1.0]", 4, "exclude each other"),
        ("good: v1", "pins: {igc: {file: a, pattern: b, repo: c}}", 4, "in parentheses"),
        ("repo: .\n  good: v1\nbuild:", "releases: [1]\nbuild:\n  patches: a", 4, "no source to"),
    ],
)
def test_errors_give_file_line_and_cure(tmp_path, old, new, line, words):
    with pytest.raises(InputError) as error:
        load(tmp_path, RECIPE.replace(old, new))
    assert f"récipe file.yaml:{line}: " in str(error.value)
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("limits: {log: lots}", "write it like 10 MB"),
        ("limits: {memory: 0%}", "is not a size"),
        ("hunt: {threshold: 0.05}", "write it like 5%"),
        ("stack: {self: {recipe: pocl}}", "cannot name a project"),
        ("stack: {lib: {repo: .}}", "or a `repo` and a `build`"),
        ("built-from: {recipe: pocl}", "is for a recipe of releases"),
        ("driver: {built-by: lib}", "the stack has no project lib"),
        ("driver: {library: /usr/lib/libcl.so}", "relative to $PREFIX"),
        ("driver: {library: ../libcl.so}", "relative to $PREFIX"),
        ("driver: {absent-gpus: intl}", "name a file, or one of: intel"),
        ("  eras: [{when: {older-than: 14.2.2016}}]", "write it like 2016-02-14"),
        ("  eras: [{when: {version-in: {VERSION: 20.3}}}]", "bounds no version"),
        ("  conda: [llvm >=15,<17]", "has a comma in quotes"),
        ("  toolchains: [{tool: llvm, versions: 15}]", "either `conda` or `debian`"),
        ("  toolchains: [{tool: llvm, versions: new, conda: llvm}]", "like 15 or 3.8"),
    ],
)
def test_a_wrong_setting_gives_its_line_and_cure(tmp_path, line, words):
    with pytest.raises(InputError) as error:
        load(tmp_path, f"probes: {{app: {{command: ./check}}}}\nbuild:\n  steps: make\n{line}")
    assert "récipe file.yaml:4: " in str(error.value)
    assert words in str(error.value)


def test_sizes_and_shares(tmp_path):
    text = RECIPE + "limits: {memory: 4 GiB, log: 1.5 MB}\nhunt: {threshold: 2.5 %}"
    spec = load(tmp_path, text).spec
    assert (spec.limits.memory, spec.limits.log, spec.hunt.threshold) == (4 << 30, 1_500_000, 0.025)
    half = load(tmp_path, RECIPE + "limits: {memory: 50%}").spec.limits.memory
    assert half == psutil.virtual_memory().total // 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"run": " "}, "--run: the command is empty"),
        ({"run": "true", "probe": "app"}, "exclude each other"),
        ({"test": " "}, "--test: the name is empty"),
        ({"test": "add"}, "the probe app is no suite"),
        ({"whole_suite": True}, "--whole-suite needs --test"),
        ({"repo": "."}, "lists releases, and takes no repository"),
    ],
)
def test_flags_that_cannot_be_followed(tmp_path, flags, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, RECIPE.replace("repo: .", "releases: [v1, v2]"), **flags)


def test_a_recipe_without_a_repository_asks_for_one(tmp_path):
    recipe = load(tmp_path, RECIPE.replace("  repo: .\n", ""))
    with pytest.raises(InputError, match=r"file\.yaml:2: no repository; .* --repo"):
        _ = recipe.origin


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"# Known\nadd(\n", r"flakes\.txt:2: .* is not a regular expression"),
        ("add\n".encode("utf-16"), r"flakes\.txt:1: not UTF-8"),
        (None, r"file\.yaml:13: .*flakes\.txt: No such file"),
    ],
)
def test_a_list_of_tests_that_cannot_be_read(tmp_path, content, message):
    if content:
        (tmp_path / "flakes.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load(tmp_path, RECIPE + "    junit: results.xml\nhunt: {flakes: flakes.txt}")


def test_files_are_beside_the_probe_that_lists_them(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/probe.yaml").write_text("command: ./check\n")
    for folder in (tmp_path, tmp_path / "base"):
        (folder / "data.bin").touch()
    probe = load(tmp_path, RECIPE + "  mine: {use: base, files: '*.bin'}", probe="mine").probe
    assert (probe.directory, probe.files) == (tmp_path / "base", [tmp_path / "data.bin"])


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("run me.sh", "exit 1", {"command": "sh './run me.sh'"}),
        ("saved.sh", "#!/bin/bash -e\nexit 1", {"command": "/bin/bash -e ./saved.sh"}),
        ("saved.txt", "#! /usr/bin/env perl\r\n", {"command": "/usr/bin/env perl ./saved.txt"}),
        ("attachment.txt", "__kernel void f(global int *x) {}", {"kernel": "attachment.txt"}),
        ("probe.txt", "command: ./check", {"command": "./check"}),
    ],
)
def test_a_reporters_file_is_known_by_its_name_or_its_text(tmp_path, name, content, settings):
    (tmp_path / name).write_text(content)
    assert load_probe(tmp_path / name).spec.model_dump(exclude_unset=True) == settings


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("k.spv", "\3\2", "SPIR-V needs a probe file"),
        ("old.py", "import os\nprint 'wrong'", r"old\.py:2: .* must be Python 3"),
        ("loop.yaml", "use: loop.yaml", r"loop\.yaml:1: `use` goes round in a circle"),
    ],
)
def test_a_file_that_cannot_be_a_probe(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        load_probe(tmp_path / name)


BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(40)
)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (BOMB, "aliases are expanded"),
        ("a: " + "[" * 100_000, "levels deep"),
        ("a: &a [*a]", "no anchor"),
        ("#" * 2_000_000, "larger than"),
        ("name: café".encode("latin-1"), "save the file as UTF-8"),
    ],
    ids=["aliases", "depth", "cycle", "size", "encoding"],
)
def test_limits(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, content)


def test_a_shipped_recipe_is_found_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_recipe("recipes/pocl.yaml").path == load_recipe("pocl").path
    with pytest.raises(InputError, match="did you mean `pocl`"):
        load_recipe("pocll")


def test_flags_replace_the_probes_keys(tmp_path):
    probe = load(tmp_path, RECIPE, timeout="2 min", bad_if="oops").probe.spec
    assert (probe.command, probe.timeout, probe.bad_if) == ("./check", 120, "oops")
    with pytest.raises(InputError, match="--timeout"):
        load(tmp_path, RECIPE, timeout="never")
    with pytest.raises(InputError, match=r"needs a driver; add `driver\.library`"):
        load(tmp_path, RECIPE, probe="vector-add")
    with pytest.raises(InputError, match="has no variable X"):
        load(tmp_path, RECIPE, variables={"X": "1"})


def test_earlier_flags_keep_their_meaning_under_a_command_typed_elsewhere(tmp_path):
    for folder in ("first/driver", "second/driver"):
        (tmp_path / folder).mkdir(parents=True)
    earlier = Overrides(repo="driver", pins={"a": "v1", "b": "v1"}, directory=tmp_path / "first")
    flags = Overrides(run="./check", pins={"b": "v2"}, directory=tmp_path / "second").over(earlier)
    recipe = load(tmp_path, RECIPE, **vars(flags))
    assert recipe.probe.directory == tmp_path / "second"
    assert recipe.origin == tmp_path / "first/driver"
    assert recipe.overrides.pins == {"a": "v1", "b": "v2"}


WITH_DRIVER = RECIPE + "driver: {library: lib/libcl.so}\n"
WITH_SANITY = RECIPE + "  works: {command: ./works}\nsanity: works\n"


def sanity_name(tmp_path, content, **overrides):
    recipe = load(tmp_path, content, **overrides).with_sanity_probe()
    return recipe and recipe.probe.name


@pytest.mark.parametrize(
    ("content", "overrides", "name"),
    [
        (RECIPE, {}, None),
        (WITH_DRIVER, {}, "vector-add"),
        (RECIPE + "driver: {icd: pocl}\n", {}, "vector-add"),
        (WITH_DRIVER.replace("timeout: 10s", "compile-only: true"), {}, None),
        (WITH_DRIVER + "sanity: none\n", {}, None),
        (WITH_DRIVER + "sanity: barriers\n", {}, "barriers"),
        (WITH_DRIVER, {"probe": "vector-add"}, None),
        (WITH_DRIVER.replace("probes:", "probes:\n  sum: vector-add"), {}, None),
        (WITH_SANITY, {}, "works"),
        (WITH_SANITY, {"probe": "works"}, None),
        (WITH_SANITY, {"probe": "works", "bad_if": "mad"}, "works"),
    ],
)
def test_which_probe_is_the_sanity_probe(tmp_path, content, overrides, name):
    assert sanity_name(tmp_path, content, **overrides) == name


def test_flags_for_the_probe_leave_the_sanity_probe_alone(tmp_path):
    flags = {"run": "./other", "bad_if": "mad", "timeout": "1s", "good": "v2"}
    recipe = load(tmp_path, WITH_SANITY, **flags).with_sanity_probe()
    assert recipe.probe == load(tmp_path, WITH_SANITY, probe="works").probe
    assert recipe.overrides == Overrides(good="v2", probe="works")


def test_a_sanity_file_is_beside_the_recipe_that_names_it(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/works.yaml").write_text("command: ./works\n")
    (tmp_path / "base/recipe.yaml").write_text(RECIPE + "sanity: works.yaml\n")
    recipe = load(tmp_path, "extends: base/recipe.yaml\n").with_sanity_probe()
    assert recipe.probe.directory == tmp_path / "base"
    assert recipe.overrides.probe == str(tmp_path / "base/works.yaml")


def test_builds_keep_the_trees_that_the_sanity_probe_names(tmp_path):
    assert load(tmp_path, WITH_SANITY.replace("./works", "$BUILD_DIR/works")).trees == {"BUILD_DIR"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("wroks", r"file\.yaml:13: 'wroks' is no file and no known probe.*works"),
        ("vector-add", "the probe vector-add needs a driver"),
    ],
)
def test_a_sanity_probe_that_cannot_run_is_an_error(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, WITH_SANITY.replace("sanity: works", f"sanity: {name}"))
