"""Leave out a history that was merged from elsewhere, unless its first commit can be judged."""

from bisector.bisecting.tester import Tester
from bisector.model import Kind, best_builds
from bisector.search import Graph


def without_foreign_histories(tester: Tester) -> Graph:
    """Drop each root that does not behave as the older end does, with what descends from it alone.

    Such commits usually lack the driver, so the probe fails there for no fault of theirs. The
    merge that brought them in stays, and stands for them all.
    """
    graph = tester.graph
    inside = range(graph.first, len(graph))
    roots = [n for n in inside if not graph.parents(n)]
    dropped = {n for n in roots if not _is_like_older_end(tester, graph.names[n])}
    if not dropped:
        return graph
    lines = []
    for n in inside:
        parents = [parent for parent in graph.parents(n) if parent not in dropped]
        if n in dropped or (graph.parents(n) and not parents):
            dropped.add(n)
        else:
            lines.append([graph.names[each] for each in (n, *parents)])
    return Graph(graph.names[0], lines)


def _is_like_older_end(tester: Tester, root: str) -> bool:
    stored = best_builds(tester.evidence()).get(root)
    run = stored.observations[-1] if stored and stored.observations else tester.run(root)
    if run.symptom.kind is Kind.BUILD_FAILED:
        return False
    return run.symptom.passed != tester.question.span.find_fix
