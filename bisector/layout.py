"""The names in a work directory. Every path there starts with one of these.

The harness overwrites and empties them, so `workspace/workdir.py` first makes sure that none is
the user's own.
"""


class InWork:
    SOURCE = "source"
    BUILD = "build"
    BUILD_STATE = "build.state"
    PREFIX = "prefix"
    STACK = "stack"
    CLONE = "repo.git"
    UNFINISHED_CLONE = "repo.partial"
    SLOTS = "slots"
    STORE = "store"
    REPAIRS = "repairs"
    TOOLCHAINS = "toolchains.json"
    CACHE = "cache"
    LOGS = "logs"
    RUN = "run"
    REFERENCES = "references"
    BASELINES = "baselines"
    JOURNAL = "journal.sqlite"
    BISECT_LOG = "bisect.log"
    ENDING = "ending.json"
    IMPORTED = "imported.json"
    CAPTURED = "captured"
    EXPLANATION = "explanation.json"
    EVIDENCE = "evidence"
    REDUCED = "reduced"
    TRIAGE = "triage"
    FIRST_HUNT = "hunt.sqlite"
    HUNTS = "hunts"
    FINDINGS = "findings"
    DASHBOARD = "dashboard.html"


NAMES_IN_WORK: tuple[str, ...] = tuple(name for key, name in vars(InWork).items() if key.isupper())
