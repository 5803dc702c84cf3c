"""What follows a night: its repeat command, its evidence, its links and its exit code."""

import json
import shlex
import tarfile
import threading
from xml.etree import ElementTree

import pytest

from bisector.hunting.forge import commit_pages
from bisector.workspace.workdir import claimed
from tests.helpers import cli, cli_json, commit, git, in_a_browser


def test_one_test_or_the_lists_decide_a_bisection(hunted):
    h = hunted(suite="a=ok b=ok old=fail")
    good = git(h.p.repo, "rev-parse", "HEAD")
    first, second = h.change(suite="a=fail b=ok old=fail"), h.change(suite="a=fail b=fail old=fail")
    assert h.p.bisect(good=good, test="api@b", whole_suite=True).culprit == second
    (h.p.root / "fails.txt").write_text("api@old,Fail\n")
    h.p.recipe["hunt"] = {"fails": "fails.txt"}
    assert h.p.test(good).symptom.passed
    assert h.p.bisect(good=good).culprit == first
    mistyped = h.p.test(test="piglit.api_.olt", whole_suite=True)
    assert "the nearest name is piglit.api_.old" in str(mistyped.symptom)


def test_the_evidence_is_about_the_latest_finding_or_the_named_one(hunted, tmp_path):
    h = hunted(a="ok", suite="x=ok old=fail")
    h.night()
    assert "has found nothing" in cli("report", *h.p.arguments()).stderr
    earlier = h.change(a="wrong")
    h.night()
    later = h.change(suite="x=fail old=fail")
    (finding,) = h.night().regressions
    words = shlex.split(finding.result.repeat_command)[1:]
    on_the_parent = [f"{word}~" if word == later else word for word in words]
    assert [cli(*each).returncode for each in (words, on_the_parent)] == [1, 0]
    assert later in cli("report", *h.p.arguments()).stdout
    report = cli("report", *h.p.arguments("--culprit", earlier[:10])).stdout
    assert earlier in report and later not in report
    _, explained = cli_json("explain", *h.p.arguments("--only", "hunks"))
    assert [hunk["file"] for hunk in explained["hunks"]] == ["suite"]
    assert cli("bundle", *h.p.arguments("--output", tmp_path / "bug.tar.gz")).returncode == 0
    with tarfile.open(tmp_path / "bug.tar.gz") as bundle:
        (name,) = (name for name in bundle.getnames() if name.endswith("report.md"))
        assert later.encode() in bundle.extractfile(name).read()
    unknown = cli("report", *h.p.arguments("--culprit", "main"))
    assert (unknown.returncode, earlier[:12] in unknown.stderr) == (2, True)


def test_the_team_gets_links_text_as_text_and_a_failed_notification_again(hunted, tmp_path):
    h = hunted(a="ok")
    h.p.recipe["hunt"] = {"notify": "cat > told && test -e online"}
    git(h.p.repo, "remote", "add", "origin", "https://me:secret@gitlab.example.org/a/b.git")
    h.night()
    subject = "<img src=x onerror=alert(1)> \x1b[31m]]>"
    culprit = commit(h.p.repo, subject, a="wrong<script>alert(2)</script>\n")
    page, told = tmp_path / "public/index.html", tmp_path / "told"
    night = h.night(html=page, junit=tmp_path / "junit.xml")
    assert "notification failed" in night.notes[0]
    (failure,) = ElementTree.parse(tmp_path / "junit.xml").iter("failure")
    assert "<img src=x" in failure.text

    (tmp_path / "online").touch()
    told.unlink()
    assert h.night().status == "quiet"
    assert json.loads(told.read_text())["regressions"][0]["culprit"] == culprit
    told.unlink()
    assert cli("hunt", *h.p.arguments("--fail-on", "open")).returncode == 1
    assert not told.exists()

    with in_a_browser(page) as browser:
        assert "<img src=x onerror=alert(1)>" in browser.locator("#open + table").inner_text()
        assert browser.locator(".probe").count() == 2
        links = {a.inner_text(): a.get_attribute("href") for a in browser.locator("a").all()}
    assert links[culprit[:12]] == f"https://gitlab.example.org/a/b/-/commit/{culprit}"
    assert culprit in (page.parent / links["report"]).read_text()
    assert "error: wrong" in (page.parent / links["failing log"]).read_text()


@pytest.mark.parametrize(
    ("remote", "pages"),
    [
        ("git@github.com:pocl/pocl.git", "https://github.com/pocl/pocl/commit/"),
        ("ssh://git@ssh.gitlab.example.org:22/a/b", "https://gitlab.example.org/a/b/-/commit/"),
        ("/home/me/pocl", None),
        ("javascript:alert(1)", None),
    ],
)
def test_a_remote_gives_the_address_of_its_commits(remote, pages):
    assert commit_pages(remote) == pages


def test_each_branch_has_its_own_history_and_they_share_builds(hunted):
    h = hunted(a="ok")
    git(h.p.repo, "branch", "stable")

    def night_on(branch):
        h.p.recipe["source"]["branch"] = branch
        night = h.night()
        return night.number, night.status, len(night.open_regressions), night.builds

    assert night_on("main") == (1, "quiet", 0, 1)
    commit(h.p.repo, "Break it", a="wrong\n")
    assert night_on("main")[:3] == (2, "new", 1)
    assert night_on("stable") == (1, "quiet", 0, 0)
    assert night_on("main") == (3, "quiet", 1, 0)


def test_a_command_can_wait_for_a_busy_work_directory(hunted):
    h, results = hunted(a="ok"), []
    arguments = h.p.arguments()
    waiting = threading.Thread(
        target=lambda: results.append(cli("hunt", *arguments, "--wait", "5m", timeout=300))
    )
    with claimed(h.p.work):
        assert "--wait TIME" in cli("hunt", *arguments, timeout=60).stderr
        waiting.start()
        waiting.join(1)
        assert waiting.is_alive()
    waiting.join()
    assert results[0].returncode == 0


def test_a_history_that_names_no_branch_stays_with_the_branch_that_has_its_last_tip(hunted):
    h = hunted(a="ok")
    git(h.p.repo, "branch", "stable", "main~")
    h.night()
    (h.p.work / "hunts/first.json").unlink()
    for branch, number in (("stable", 1), ("main", 2)):
        h.p.recipe["source"]["branch"] = branch
        assert h.night().number == number


@pytest.mark.slow
def test_the_flags_choose_among_a_broken_build_and_a_typed_commands_finding(hunted):
    h = hunted(a="ok")
    run = ["--run", "sh probe a"]
    cli("hunt", *h.p.arguments(*run), cwd=h.p.root)
    culprit = h.change(a="wrong")
    cli("hunt", *h.p.arguments(*run), cwd=h.p.root)
    breaker = h.change(state="broken")
    h.night()
    assert breaker in cli("report", *h.p.arguments()).stdout
    for flags in (run, ["--culprit", culprit]):
        report = cli("report", *h.p.arguments(*flags), cwd=h.p.root).stdout
        assert culprit in report and breaker not in report
    for flags in (["--run", "another"], ["--test", "another"]):
        assert "has found nothing" in cli("report", *h.p.arguments(*flags)).stderr
