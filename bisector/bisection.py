"""A bisection, as the command and the Python API both run it."""

from bisector import session
from bisector.model import Progress
from bisector.recipe import Recipe
from bisector.result import Result
from bisector.workspace.options import Options


def bisect(
    recipe: Recipe, options: Options | None = None, progress: Progress | None = None
) -> Result:
    """Find the commit that brought the symptom, or with `find="fix"` the one that cured it.

    Calling it again resumes. Raises BisectError for bad input and for a fault of the set-up.
    """
    result = session.bisect(recipe, options, progress)
    if result.status.names_commits:
        return result
    from bisector.capturing import with_launch_count  # This loads NumPy, which takes a moment.

    return with_launch_count(recipe, options or Options(), progress or (lambda _: None), result)
