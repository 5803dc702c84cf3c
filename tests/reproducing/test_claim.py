import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bisector.errors import InputError
from bisector.history import Clone, Releases
from bisector.reproducing.claim import MOST_BYTES, read_claim, read_report
from bisector.reproducing.owners import Naming
from tests.helpers import commit, git, new_repo

ACME = Naming(("acme",))
OTHER = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    root = tmp_path_factory.mktemp("claims")
    repo, names = new_repo(root / "repo"), {"other": OTHER}
    messages = {
        "good": "Start\n\nllvm-svn: 332600",
        "early": "Tidy the allocator",
        "culprit": "Raise the allocation limit\n\ngit-svn-id: https://example.org/trunk@332677 9117",
        "late": "Add a test\n\nllvm-svn: 332680",
        "bad": "Release",
        "fix": "Lower the limit again",
    }
    for name, message in messages.items():
        names[name] = commit(repo, message, file=name)
    names["tree"] = git(repo, "rev-parse", f"{names['culprit']}^{{tree}}")
    git(repo, "tag", "Release_v1.0.0", names["good"])
    git(repo, "tag", "v1.0.1", names["bad"])
    git(repo, "tag", "v1.0.1-rc2", names["late"])
    git(repo, "tag", "build-7", names["early"])
    return Clone(repo, root / "clone.git", {}, "--repo"), names


GIT = """{culprit} is the first bad commit
commit {culprit}
Author: A <a@example.org>
Date:   Mon Jan 5 10:00:00 2015 +0800

    Raise the allocation limit

    Fixes: {early:.12} ("Tidy the allocator")

:040000 040000 {tree} {other} M\tsrc
"""
LOG = """git bisect start
# bad: [{bad}] Release
git bisect bad {bad}
# good: [{good}] Start
git bisect good {good}
# good: [{early}] Tidy the allocator
git bisect good {early}
# bad: [{culprit}] Raise the allocation limit
git bisect bad {culprit}
# first bad commit: [{culprit}] Raise the allocation limit
"""
CLAIMS = [
    GIT,
    GIT.replace("first bad", "first 'bad'"),
    "Bisecting: 0 revisions left to test\n[{early}] Tidy the allocator\n" + GIT,
    'Fixes: {culprit:.12} ("Raise the allocation limit")',
    'commit {fix}\nAuthor: A <a@example.org>\nDate:   today\n\n    Lower the limit again\n\n    Fixes: {culprit:.12} ("Raise the allocation limit")\n',
    "I bisected it to {culprit:.9}.",
    "I bisected it to {culprit:.9}, and it is fixed by {fix:.9}.",
    "This was fixed in {fix}. It was introduced by commit {culprit}.",
    "{fix:.8} fixes the regression from {culprit:.8}",
    "{culprit:.10} broke it, and {fix:.10} fixed it",
    "It is not caused by {early:.10}. The culprit is `{culprit:.10}`",
    "Reverting {culprit:.10} fixes it.",
    "The first bad commit is:\n\n{culprit}\n",
    "Caused by https://github.com/intel/beignet/commit/{culprit}",
    "Regression from [this](https://gitlab.example.org/mesa/mesa/-/commit/{culprit}).",
    "Bisected to [{culprit:.7}](https://github.com/o/r/commit/{culprit}), fixed by [{fix:.7}](https://github.com/o/r/commit/{fix})",
    "Caused by <https://cgit.example.org/beignet/commit/?h=main&id={culprit}>",
    "Culprit: https://git.example.org/?p=beignet.git;a=commit;h={culprit};hb={bad}",
    "It broke with r332677.",
    "Caused by https://reviews.example.org/rL332677",
    "Caused by https://example.org/viewvc/acme?view=revision&revision=332677",
    "Bisected to trunk@332677; r332680 did not help.",
    "Bisected to mesa: {culprit:.10} llvm: {other:.10}",
    "The culprit:\nllvm: {other}\nmesa: {culprit}",
    "Mesa 12.1.0-devel (git-{bad:.7}), beignet 1.4 (git-{late:.8}), 1.6-pre master-0-g{fix:.8}\nBisected to {culprit:.7}",
    "tree {tree}\nFirst bad: {culprit}",
    f'Fixes: {OTHER[:12]} ("Raise the allocation limit")',
    GIT.replace("{culprit}", OTHER),
    "Fixed by:\n\ncommit {fix}\nAuthor: A\nDate: today\n\n    Undo\n\n    This reverts commit {culprit}.",
    "The fix for {culprit:.9} is {fix:.9}",
    "Bisected to:\n\n" + re.sub("(?m)^ +", "", GIT.partition("\n")[2]),
    "Bisected to:\n\n" + textwrap.indent(GIT.partition("\n")[2], "    "),
    "$ git bisect good\n{culprit} is the first bad commit",
    "It stopped working with {culprit:.9}",
    "It no longer works after {culprit:.9}",
    "It worked until {culprit:.9}",
    "It fails since {culprit:.9}. Tested on {bad:.9}.",
    "The bad commit is {culprit:.9}",
    "Reverting {early:.9} did not help. {culprit:.9} is the cause.",
]
WITH_ENDS = [
    LOG,
    "I bisected between {good:.9} and {bad:.9} and got {culprit:.9}",
    "Bisected from {good:.9} to {bad:.9}: {culprit:.9}",
    "I bisected Release_v1.0.0..{bad:.9} and ended up at {culprit:.9}",
    "{good:.9} - works\n{bad:.9} - fails\n\nCaused by {culprit:.9}",
    "{good:.9} is the last good commit, {culprit:.9} is the first bad one. {bad:.9}: FAIL",
    "GOOD: {good:.10}\nBAD: {bad:.10}\nbisected it to {culprit:.10}",
    "good: mesa {good:.10} llvm {other:.10}\nbad: mesa {bad:.10}\nfirst bad: {culprit:.10}",
    "It works with Release_v1.0.0 and does not work with 1.0.1. The cause is {culprit}.",
    "{good:.9} is good, {bad:.9} is bad, {culprit:.9} is the culprit",
    "Last known good commit: {good}\nStill broken in {bad}.\nFirst bad commit: {culprit}",
    "GOOD: r332600\nBAD: Mesa 12.1.0-devel (git-{bad:.7})\n{culprit} is the first bad commit",
]
PASTINGS = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "quoted": lambda text: "On Monday, A wrote:\n" + textwrap.indent(text, "> > ", bool),
    "coloured": lambda text: "".join(f"\x1b[33m{line}\x1b[m\n" for line in text.splitlines()),
    "wrapped": lambda text: "".join(
        f"> {piece}\n"
        for line in text.splitlines()
        for piece in textwrap.wrap(line, 50, break_long_words=False, break_on_hyphens=False) or [""]
    ),
    "fenced": lambda text: f"Hello,\n\n```\n{text}\n```\n\nThanks",
}


@pytest.mark.parametrize("pasting", PASTINGS)
def test_every_form_gives_the_right_roles(world, pasting):
    history, names = world
    roles = {commit: name for name, commit in names.items()}
    misread = []
    for form in CLAIMS + WITH_ENDS:
        claim = read_claim(PASTINGS[pasting](form.format(**names)), history)
        found = [roles.get(commit) for commit in (claim.claimed, claim.good, claim.bad)]
        if found != (["culprit", "good", "bad"] if form in WITH_ENDS else ["culprit", None, None]):
            misread.append((form, found))
    assert not misread, "\n".join(map(repr, misread))


@pytest.mark.parametrize(
    ("form", "candidates"),
    [
        ("The first bad commit could be any of:\n{early}\n{culprit}\nWe cannot bisect more!", 2),
        ("# possible first bad commit: [{early}] A\n# possible first bad commit: [{late}] B", 2),
        ("I bisected it to {early:.9}.\n\nFor me it is caused by {culprit:.9}.", 2),
        ("Have a look at {early:.9} and {culprit:.9}", 0),
        ("On {late:.9} my test aborts.", 0),
        ("See <https://cgit.example.org/beignet/commit/?id={culprit}>", 0),
        ("It broke in v1.0.1", 0),
        ("It fails since 1.0.0.r2.g{culprit:.7}-1", 0),
        ("I bisected: good {good:.9}, bad {bad:.9}", 0),
        ("Fixed by {fix}", 0),
        ("Should be fixed now, see {fix}", 0),
        ("The revert {fix:.9} landed.", 0),
        ("It regressed in {good:.9}..{bad:.9}", 0),
        ("Works in v1.0.0, broken in {bad:.9}. Not yet bisected.", 0),
        ("I haven't bisected yet. I'm running {bad:.9}.", 0),
        ("Device: AMD (LLVM 7.0.0svn r332680)", 0),
        ("Caused by {early:.9} or {culprit:.9}", 2),
        ("I bisected it to one of {early:.9}, {culprit:.9}", 2),
        ("{tree} is the first bad commit", 0),
        ("{other} is the first bad commit, with our {early:.9}", 0),
        ("Mesa 12.1.0-devel (git-{bad:.7}) hangs", 0),
        ("GOOD: {good}\nBAD: {bad}", 0),
        ("Caused by https://git.example.org/?p=acme.git;a=blob;h={culprit}", 0),
        ("Caused by https://cgit.example.org/acme/tree/src/a.c?id={culprit}", 0),
        (
            "{late} is the first bad commit\n\nBut it is not caused by {late:.9}. The culprit is {culprit:.9}",
            2,
        ),
        ("$(touch {culprit:.3}) `reboot` --upload-pack=x", 0),
    ],
)
def test_it_does_not_guess(world, form, candidates):
    claim = read_claim(form.format(**world[1]), world[0])
    assert (claim.claimed, len(claim.candidates)) == (None, candidates)


@pytest.mark.parametrize(
    ("form", "hints"),
    [
        ("- GOOD: {good:.9}\n- BAD: {late:.9}", "good=good late=bad"),
        ("* 1.0.1 good\n* 1.0 bad", "good=bad bad=good"),
        ("1.0.0 has all tests passing while version 1.0.1 gets half wrong.", "good=good bad=bad"),
        ("1.0.1 is slower than 1.0.0", "good= bad=bad"),
        ("1.0.0 does not crash, but 1.0.1 no longer works", "good=good bad=bad"),
        ("Mit 1.0.1 stürzt es ab, mit 1.0.0 nicht.", "good= bad="),
        ("版本1.0.0正常\uff0c版本\uff11.\uff10.\uff11崩溃", "good= bad="),
        ("ii  acme-icd:amd64  1:1.0.1-1+deb12u1  amd64", "bad="),
        ("acme-icd_1.0.1+dfsg-2_amd64.deb, acme2-1.0.0-3.fc38.x86_64", "good= bad="),
        ("`1.0.0.r3.g{late:.7}-2` and acme-1.0.0+git20160820.{early:.7}-1", "early= late="),
        ("Release_v1.0.0-2-g{culprit:.8}", "culprit="),
        ("1.0.1.r9.g{other:.7}-1 crashes", "bad="),
        ("https://example.org/acme/releases/tag/v1.0.1 (build-7)", "early= bad="),
        ("(no branch, bisect started on {late:.9})\nbisect/good-1-1-g{early:.9}", "early= late="),
        ("1.0.1~rc2-1 and 1.0.1-rc1", "late="),
        ("photomill 1.0.1 crashes with acme 1.0.0", "good=bad"),
        ("LLVM version between 1.0.0 and 1.0.1 required", ""),
        ("[1.0.0] trouble with acme 1.0.1", "bad="),
        ("Acme 1.0.1 and kernel 6.1. I went back to 1.0.0, then.", "good= bad="),
        ("Built with LLVM 1.0.0 and 1.0.1", ""),
        ("Platform Version  OpenCL 3.0 acme 1.0.1, LLVM 1.0.0", "bad="),
        ("cl_khr_icd  0x400000 (1.0.0)\nDriver Version  1.0.01", "bad="),
        ("Numeric version: 0x400000 (1.0.0)", ""),
        ("### photomill version\n\n1.0.1\n\nIt takes 1.0 s", ""),
        ("acme-opencl-1.0.1_2, libacme2 1.0.0", "good= bad="),
        ("acme 1.0.1-devel crashes", "bad="),
        ("2026-01-05 10:00:00 upgrade acme-icd:amd64 1.0.0-1 1.0.1-1", "good=good bad=bad"),
        (
            "[2026-01-05T10:00:00+0100] [ALPM] downgraded acme (1.0.1-1 -> 1.0.0-1)",
            "good=good bad=bad",
        ),
        ("Upgrade: llvm:amd64 (1.0.0-1, 1.0.1-1), acme:amd64 (1.0.0-1, 1.0.0-2)", "good="),
        ("[2026-01-05T10:00:00+0100] [ALPM] upgraded llvm (1.0.0-1 -> 1.0.1-1)", ""),
        ("OpenCL 1.0, OpenCL C 1.0, 11.0.1, 1.0.10 and 2.1.0.1", ""),
    ],
)
def test_every_revision_is_collected_in_the_order_of_ancestry(world, form, hints):
    history, names = world
    roles = {commit: name for name, commit in names.items()}
    claim = read_claim(form.format(**names), history, ACME)
    assert " ".join(f"{roles[hint.commit]}={hint.guess or ''}" for hint in claim.hints) == hints
    assert claim.claimed is None


def test_a_report_names_releases_as_their_packages_do():
    releases = Releases(["1:2.0-1", "1:2.0-1+deb12u1", "1:2.1-3", "1:12.0-1"])
    report = "acme_2.0-1_amd64.deb geht, 2.1 nicht. 1:2.0-1+deb12u1? 9.9 fails"
    claim = read_claim(report, releases, ACME)
    assert [hint.commit for hint in claim.hints] == releases.versions[:3]
    assert claim.notes == ("9.9 seems to be called bad, but is none of the recipe's releases.",)
    assert read_claim("It broke in 2.1-3", releases).claimed == "1:2.1-3"


def test_a_hash_does_not_stand_for_a_release_that_has_no_number():
    claim = read_claim(f"{OTHER} is the first bad commit", Releases(["1.0", "2.0", "nightly"]))
    assert (claim.claimed, claim.hints) == (None, ())


def test_a_commit_is_not_its_own_fix(world):
    text = "First bad: {culprit:.9}\n\nI built `git revert {culprit:.9}`. Reverted in {culprit:.9}?"
    assert read_claim(text.format(**world[1]), world[0]).fixes == ()


def test_a_rebased_commit_is_found_by_its_subject_and_says_so(world):
    claim = read_claim(f'Fixes: {OTHER[:12]} ("Raise the allocation limit")', world[0])
    assert "By its subject" in claim.notes[0]


def test_a_hash_that_a_mailer_broke_in_two_is_joined(world):
    culprit = world[1]["culprit"]
    text = f"> bisected to {culprit[:5]}\n> {culprit[5:]} today"
    assert read_claim(text, world[0]).claimed == culprit


def test_the_claim_is_found_at_the_end_of_a_long_log(world):
    noise = "".join(f"[{n}.5] buffer {n:016x} failed at 0x{n:x}, r{n}\n" for n in range(30_000))
    claim = read_claim(noise + "Bisected to {culprit:.9}".format(**world[1]), world[0])
    assert claim.claimed == world[1]["culprit"]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"x" * (MOST_BYTES + 1), "over 20 MB"), ("a".encode("utf-16"), "UTF-8")],
    ids=["large", "utf-16"],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, message):
    (tmp_path / "report").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_report(str(tmp_path / "report"))


PIECES = [
    "{fix} ",
    "Fixed by ",
    "{tree}",
    "{other}",
    " is the first bad commit",
    "\n",
    "> ",
    '("',
    "r33",
]


@given(
    st.lists(
        st.sampled_from(PIECES)
        | st.text(max_size=9).map(lambda t: t.replace("{", "").replace("}", ""))
    )
)
def test_no_text_makes_a_tree_or_a_stranger_the_claim(world, pieces):
    claim = read_claim("".join(pieces).format(**world[1]), world[0])
    assert claim.claimed in (None, world[1]["fix"])


def test_it_says_which_numbers_it_passed_over_and_where_each_reading_is(world):
    claim = read_claim("photomill (v1.0.0) aborts.\nMy driver is acme 1.0.1.", world[0], ACME)
    assert [(hint.word, hint.line) for hint in claim.hints] == [
        ("1.0.1", "My driver is acme 1.0.1.")
    ]
    (other,) = claim.passed_over
    assert (other.word, other.why) == ("v1.0.0", "it stands beside photomill")


def test_the_version_of_another_drivers_device_is_passed_over(world):
    report = "Device Version  OpenCL 3.0 Other 1.0.0\nDevice Version  OpenCL 3.0 Acme 1.0.1"
    claim = read_claim(report, world[0], Naming(("acme",), ("Acme (.+)",)))
    assert [hint.word for hint in claim.hints] == ["1.0.1"]


def test_two_packages_of_one_release_lead_to_triage(world):
    (note,) = read_claim("It broke with 1.0.1-5, and 1.0.1-4 works.", world[0]).notes
    assert note.startswith("1.0.1-5 and 1.0.1-4 are packages of one release")
    assert "bisect-driver triage" in note


def test_a_version_may_lack_its_last_part():
    releases = Releases(["31.10.40112.7", "31.22.40950.14", "31.22.40950.15"])
    claim = read_claim("Driver Version 31.22.040950\nDriver Version 31.10.40112", releases)
    assert [hint.commit for hint in claim.hints] == ["31.10.40112.7", "31.22.40950.15"]
    assert claim.notes[0].startswith("31.22.040950 may be any of 31.22.40950.14, 31.22.40950.15.")


def test_a_request_stands_for_its_commits(tmp_path):
    repo = new_repo(tmp_path / "repo")
    trailer = "\n\nPart-of: <https://example.org/gfx/acme/-/merge_requests/40>"
    messages = ["Start", "Fold two helpers (#7312)", f"One{trailer}", f"Two{trailer}"]
    _, squashed, *both = [commit(repo, message, file=str(n)) for n, message in enumerate(messages)]
    history = Clone(repo, tmp_path / "clone.git", {}, "--repo")
    link = "https://example.org/gfx/acme"
    assert (
        read_claim(f"Introduced by [gfx/acme#7312]({link}/pull/7312)", history).claimed == squashed
    )
    assert read_claim("It was caused by #7312.", history).claimed == squashed
    assert read_claim("See also #7312.", history).hints == ()
    claim = read_claim(f"It broke with {link}/-/merge_requests/40", history)
    assert (claim.claimed, set(claim.candidates)) == (None, set(both))
    elsewhere = "Caused by https://example.org/llvm/llvm/pull/7312"
    assert read_claim(elsewhere, history, Naming(("acme",), ("acme (.+)",))).claimed is None


def test_a_merged_request_stands_for_what_it_brought_in(tmp_path):
    repo = new_repo(tmp_path / "repo")
    commit(repo, "Start")
    git(repo, "checkout", "-qb", "topic")
    brought = commit(repo, "Fold two helpers", file="folded")
    git(repo, "checkout", "-q", "main")
    commit(repo, "Something else")
    git(repo, "merge", "-qm", "Merge pull request #7312 from acme/topic", "topic")
    history = Clone(repo, tmp_path / "clone.git", {}, "--repo")
    assert read_claim("It was caused by #7312.", history).claimed == brought


def test_a_request_does_not_stand_for_the_release_of_its_number():
    claim = read_claim("It was caused by #7312.", Releases(["7311", "7312"]))
    assert (claim.claimed, claim.hints) == (None, ())
    assert claim.notes == ("The request #7312 is blamed, but is none of the recipe's releases.",)


def test_a_subject_that_several_commits_have_counts_only_if_one_is_on_the_branch(tmp_path):
    repo = new_repo(tmp_path / "repo")
    start = commit(repo, "Start")
    on_main = commit(repo, "Raise the limit", file="main")
    twins = [commit(repo, "Update the tables", file=text) for text in "ab"]
    git(repo, "checkout", "-qb", "stable", start)
    commit(repo, "Raise the limit", file="stable")
    git(repo, "checkout", "-q", "main")
    history = Clone(repo, tmp_path / "clone.git", {}, "--repo")
    assert read_claim(f'Fixes: {OTHER[:12]} ("Raise the limit")', history).claimed == on_main
    claim = read_claim(f'Fixes: {OTHER[:12]} ("Update the tables")', history)
    assert claim.claimed is None
    assert all(twin[:12] in claim.notes[0] for twin in twins)


def test_a_version_as_a_device_prints_it_finds_its_tag(tmp_path):
    repo = new_repo(tmp_path / "repo")
    tagged = commit(repo, "Release")
    git(repo, "tag", "24.22.29735.20")
    history = Clone(repo, tmp_path / "clone.git", {}, "--repo")
    (hint,) = read_claim("Driver Version 24.22.029735", history).hints
    assert hint.commit == tagged


def test_a_report_that_is_not_there_is_named(tmp_path):
    with pytest.raises(InputError, match=r"--report: .*bug\.txt: No such file"):
        read_report(str(tmp_path / "bug.txt"))
