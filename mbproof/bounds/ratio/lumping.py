"""Merging states on which v_θ is equal for every θ."""

from collections import defaultdict
from fractions import Fraction

from mbproof.model import Model
from mbproof.model.numbers import Exact, ranks

_MAX_LUMPED_STATES = 32


def lumped(model: Model) -> tuple[Model, list[int]]:
    """The smallest chain with the same v_θ, and a state of `model` for each of its states.

    States merge if they have one reward and step into each class with one probability. Then the
    smaller chain's positive eigenvector, repeated over each class, is that of `model`.
    """
    if model.size > _MAX_LUMPED_STATES or not model.is_rational:
        return model, list(range(model.size))
    classes = ranks(model.exact_f)
    while (count := max(classes) + 1) < model.size:
        rows = [_by_class(row, classes) for row in model.exact_P]
        numbers: dict[object, int] = {}
        finer = [numbers.setdefault(key, len(numbers)) for key in zip(classes, rows, strict=True)]
        if len(numbers) == count:
            members = [classes.index(number) for number in range(count)]
            return Model([rows[x] for x in members], [model.exact_f[x] for x in members]), members
        classes = finer
    return model, list(range(model.size))


def _by_class(row: tuple[Exact, ...], classes: list[int]) -> tuple[Fraction, ...]:
    totals: defaultdict[int, Fraction] = defaultdict(Fraction)
    for number, probability in zip(classes, row, strict=True):
        totals[number] += probability
    return tuple(totals[number] for number in range(len(totals)))
