"""A night as JUnit XML, in which only what is new is a failure."""

import re
from xml.etree import ElementTree

from bisector.hunting.news import Night, Record
from bisector.model import Symptom
from bisector.report.terminal import describe_result
from bisector.result import Result
from bisector.text import plain


def junit_xml(night: Night, name: str) -> str:
    suite = ElementTree.Element("testsuite", name=_text(name), time=f"{night.seconds:.3f}")
    cases: dict[tuple[str, str | None], ElementTree.Element] = {}

    def add(record: Record, tag: str | None, message: str = "", text: str = "") -> None:
        probe, test = key = record["probe"], record["test"]
        if key not in cases:
            names = {"classname": _text(probe if test else name), "name": _text(test or probe)}
            cases[key] = ElementTree.SubElement(suite, "testcase", names)
            cases[key].set("time", f"{record.get('seconds', 0) * ('outcome' in record):.3f}")
        if tag:
            ElementTree.SubElement(cases[key], tag, message=_text(message)).text = _text(text)

    for record in night.regressions:
        result = Result.from_json(record)
        add(record, "failure", str(result.symptom), describe_result(result))
    for record in night.machine_changes:
        symptom = Symptom.from_json(record["symptom"])
        message = f"the machine changed: {symptom}"
        add(record, None if symptom.passed else "error", message, "\n".join(record["changed"]))
    for record in night.outcomes:
        if (record["probe"], record["test"]) not in cases:
            known = f"known ({record['outcome']}): {Symptom.from_json(record['symptom'])}"
            add(record, None if record["outcome"] == "pass" else "skipped", known)
    for n, problem in enumerate(night.problems, 1):
        add({"probe": "(night)", "test": f"problem {n}"}, "error", problem)
    suite.set("tests", str(len(cases)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase[{tag}]"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _text(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "", plain(text))
