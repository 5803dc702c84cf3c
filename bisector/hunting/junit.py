"""A night as JUnit XML, in which only what is new is a failure."""

import re
from xml.etree import ElementTree

from bisector.hunting.news import Night
from bisector.outputs.sharing import shareable_text
from bisector.outputs.terminal import describe_result
from bisector.text import plain


def junit_xml(night: Night, name: str) -> str:
    suite = ElementTree.Element("testsuite", name=_xml_text(name), time=f"{night.seconds:.3f}")
    cases: dict[tuple[str, str | None], ElementTree.Element] = {}

    def case_for(probe: str, test: str | None, seconds: float = 0.0) -> ElementTree.Element:
        if (probe, test) not in cases:
            attributes = {
                "classname": _xml_text(probe if test else name),
                "name": _xml_text(test or probe),
                "time": f"{seconds:.3f}",
            }
            cases[probe, test] = ElementTree.SubElement(suite, "testcase", attributes)
        return cases[probe, test]

    for regression in night.regressions:
        case = case_for(regression.probe, regression.test)
        _mark(case, "failure", str(regression.result.symptom), describe_result(regression.result))
    for change in night.machine_changes:
        case = case_for(change.probe, change.test)
        if not change.symptom.passed:
            _mark(
                case, "error", f"the machine changed: {change.symptom}", "\n".join(change.changed)
            )
    for each in night.outcomes:
        if (each.probe, each.test) not in cases:
            case = case_for(each.probe, each.test, each.seconds)
            if each.outcome != "pass":
                _mark(case, "skipped", f"known ({each.outcome}): {each.symptom}")
    for number, problem in enumerate(night.problems, 1):
        _mark(case_for("(night)", f"problem {number}"), "error", problem)

    suite.set("tests", str(len(cases)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase[{tag}]"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _mark(case: ElementTree.Element, tag: str, message: str, text: str = "") -> None:
    ElementTree.SubElement(case, tag, message=_xml_text(message)).text = _xml_text(text)


def _xml_text(text: str) -> str:
    """Remove what is private, and the characters that XML does not allow."""
    return re.sub("[\ufffe\uffff]", "", plain(shareable_text(text)))
