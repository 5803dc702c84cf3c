"""Leave out a history that was merged from elsewhere, unless its first commit can be judged."""

from collections.abc import Callable

from bisector.search import Graph


def without_foreign_histories(graph: Graph, is_like_older_end: Callable[[str], bool]) -> Graph:
    """Drop each root that does not behave as the older end does, with what descends from it alone.

    Such commits usually lack the driver, so the probe fails there for no fault of theirs. The
    merge that brought them in stays, and stands for them all.
    """
    inside = range(graph.first, len(graph))
    roots = [n for n in inside if not graph.parents(n)]
    dropped = {n for n in roots if not is_like_older_end(graph.names[n])}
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
