import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bisector.errors import InputError
from bisector.history import Clone
from bisector.reproducing.claim import MOST_BYTES, read_claim, read_report
from tests.helpers import commit, git, new_repo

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
    "See <https://cgit.example.org/beignet/commit/?h=main&id={culprit}>",
    "https://git.example.org/?p=beignet.git;a=commit;h={culprit};hb={bad}",
    "It broke with r332677.",
    "Bisected to trunk@332677; r332680 did not help.",
    "Bisected. mesa: {culprit:.10} llvm: {other:.10}",
    "The culprit:\nllvm: {other}\nmesa: {culprit}",
    "Mesa 12.1.0-devel (git-{bad:.7}), beignet 1.4 (git-{late:.8}), 1.6-pre master-0-g{fix:.8}\nBisected to {culprit:.7}",
    "tree {tree}\n{culprit}",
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
    "Reverting {early:.9} did not help. {culprit:.9} looks suspicious.",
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
        ("Have a look at {early:.9} and {culprit:.9}", 2),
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
        ("$(touch {culprit:.3}) `reboot` --upload-pack=x", 0),
    ],
)
def test_it_does_not_guess(world, form, candidates):
    claim = read_claim(form.format(**world[1]), world[0])
    assert (claim.claimed, len(claim.candidates)) == (None, candidates)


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
