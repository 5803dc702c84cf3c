"""Which tests of a suite are run, and which of them decide how a run ends."""

from dataclasses import dataclass, field

from bisector.suites.lists import Lists


@dataclass(frozen=True)
class Selection:
    """By default every test is run, and every test that the lists do not excuse counts."""

    lists: Lists = field(default_factory=Lists)
    test: str | None = None
    """Only this test counts, whatever the lists say of it."""
    whole_suite: bool = False
    """The other tests are run too, since that test may fail only after them."""

    @property
    def variables(self) -> dict[str, str]:
        """Tell the suite's command what to run."""
        variables = {}
        if self.test and not self.whole_suite:
            variables["ONLY_TEST"] = self.test
        if self.lists.skips and not (self.test and self.lists.skipped(self.test)):
            variables["SKIP_TESTS"] = "|".join(skip.pattern for skip in self.lists.skips)
        return variables

    @property
    def key(self) -> list[object]:
        """List what a run's key needs of this. By default that is nothing."""
        if self.test:
            return [self.test, self.variables]
        if self.lists == Lists():
            return []
        return [*self.lists.key, self.variables]
