"""A place in a request."""

from msgspec import Struct

from ctxview.util.json import Steps, path_of


class Location(Struct, frozen=True, gc=False):
    """The path of a field or block, in the format that the request was sent in. `str()` formats it."""

    steps: Steps  # For example ("messages", 3, "content", 0, "text").
    offset: int | None = None  # A byte offset into the string at that path.
    is_parameter: bool = False

    def __str__(self) -> str:
        return path_of(self.steps)

    def at(self, offset: int | None) -> "Location":
        return Location(self.steps, offset, self.is_parameter)

    def contains(self, other: "Location") -> bool:
        return other.steps[: len(self.steps)] == self.steps


def steps_of(location: Location | None) -> Steps:
    """Returns the path without the offset, for comparing locations."""
    return location.steps if location else ()
