"""What the routes to a tail share: giving up, and the search for a good tilt."""

from collections.abc import Callable
from math import sqrt

from mbproof.errors import InputError


class TooMuchWork(InputError):
    """A route to the tail needs more work than it was allowed."""

    def __init__(self, reason: str = "this route is past its limit on work") -> None:
        super().__init__(reason)


def golden_section(height: Callable[[float], float], low: float, high: float) -> float:
    """A place where a unimodal function is within about 1 of its least value."""
    ratio = (sqrt(5) - 1) / 2
    places = [low, high - ratio * (high - low), low + ratio * (high - low), high]
    heights = [height(place) for place in places]
    while max(heights) - min(heights) > 1 and places[3] - places[0] > 1e-12:
        if heights[1] > heights[2]:
            places.reverse()
            heights.reverse()
        new = places[2] - ratio * (places[2] - places[0])
        places = [places[0], new, places[1], places[2]]
        heights = [heights[0], height(new), heights[1], heights[2]]
        if places[0] > places[3]:
            places.reverse()
            heights.reverse()
    return places[heights.index(min(heights))]
