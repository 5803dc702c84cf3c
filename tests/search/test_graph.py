import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bisector.search import Graph


@given(st.data())
def test_ancestry_agrees_with_plain_sets(data):
    size = data.draw(st.integers(1, 30))
    parents = [data.draw(st.sets(st.integers(0, n), max_size=3)) for n in range(size)]
    graph = Graph("0", [[str(n + 1), *map(str, row)] for n, row in enumerate(parents)])
    behind = [{0}]
    for n, row in enumerate(parents):
        behind.append({0, n + 1}.union(*(behind[parent] for parent in row)))
    marks = sorted(data.draw(st.lists(st.integers(0, size), min_size=1, max_size=12)))
    assert [set(np.flatnonzero(graph.ancestors(n))) for n in range(size + 1)] == behind
    assert graph.count_behind(np.array(marks)).tolist() == [
        sum(mark in row for mark in marks) for row in behind
    ]
