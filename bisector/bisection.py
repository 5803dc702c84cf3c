"""A bisection, as the command and the Python API both run it."""

from bisector.model import Progress
from bisector.recipe import Recipe
from bisector.result import Result
from bisector.session.bisection import bisect_in
from bisector.session.known_regressions import with_a_question
from bisector.testing.set_up_faults import require_gpu
from bisector.workspace.options import Options
from bisector.workspace.workspace import open_workspace


def bisect(
    recipe: Recipe, options: Options | None = None, progress: Progress | None = None
) -> Result:
    """Find the commit that brought the symptom, or with `find="fix"` the one that cured it.

    Calling it again resumes. Raises BisectError for bad input and for a fault of the set-up.
    """
    recipe = with_a_question(recipe, options or Options(), progress)
    require_gpu(recipe, options)
    with open_workspace(recipe, options, progress) as space:
        result = bisect_in(space)
        if result.status.names_commits:
            return result
        from bisector.capturing import with_launch_count  # This loads NumPy, which takes a moment.

        return with_launch_count(space, result)
