"""Mutation testing of `mbproof conform`: python -m benchmarks.mutation [FUNCTION ...]

Each mutant is examples/textbook.py with one mechanical change, run on the ordinary level. A
survivor is then compared with the original on random ordinary input, by code that uses neither the
cases nor their judge. The exit status is 1 if a survivor changes a result there.
"""

import argparse
import ast
import copy
import os
import signal
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

os.environ.update(OPENBLAS_NUM_THREADS="1")

import numpy as np

from examples import textbook
from mbproof.conformance.interface import METHODS, resolve_conventions
from mbproof.conformance.run import Runner, Settings
from mbproof.conformance.subjects.in_process import InProcess
from mbproof.conformance.vectors.cases import select
from mbproof.conformance.vectors.document import builtin_vectors, read_vectors

SOURCE = ast.parse(Path(textbook.__file__).read_text(encoding="utf-8"))
SOLVERS = ("weights", "characteristic_time", "next_arm")
# The differential run is itself tried on one in this many of the mutants that were caught.
CONTROL_STRIDE = 10
PATIENCE = 10  # seconds, after which a mutant counts as hanging

ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div)
RELATIONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
OTHER_NAMES = {
    "min": ["max", "sum"],
    "max": ["min", "sum"],
    "argmin": ["argmax"],
    "argmax": ["argmin"],
    "sum": ["max", "mean"],
    "mean": ["median", "sum"],
    "log": ["log2", "log1p"],
    "exp": ["exp2"],
    "sqrt": ["log", "cbrt"],
    "ptp": ["max"],
    "real": ["imag"],
    "left_vector": ["right_vector"],
    "right_vector": ["left_vector"],
}


class Mutant(NamedTuple):
    function: str
    change: str
    tree: ast.Module


def replacements(node: ast.AST, variables: list[str]) -> Iterator[ast.AST | str]:
    """What may stand in this node's place: a node, or an expression as text."""

    def changed(**fields: Any) -> ast.AST:
        other = copy.copy(node)
        vars(other).update(fields)
        return other

    text = ast.unparse(node)
    match node:
        case ast.BinOp(left, operator, right):
            yield from (changed(op=kind()) for kind in ARITHMETIC if type(operator) is not kind)
            yield from (left, right)
            if isinstance(operator, ast.Sub | ast.Div | ast.Pow | ast.MatMult):
                yield changed(left=right, right=left)
            if isinstance(operator, ast.Div):
                yield changed(op=ast.FloorDiv())
        case ast.AugAssign():
            yield from (changed(op=kind()) for kind in ARITHMETIC)
        case ast.Compare(ops=[ast.In()]):
            yield changed(ops=[ast.NotIn()])
        case ast.Compare(ops=[relation]):
            yield from (changed(ops=[kind()]) for kind in RELATIONS if type(relation) is not kind)
        case ast.BoolOp(operator, operands):
            yield from (*operands, changed(op=ast.And() if type(operator) is ast.Or else ast.Or()))
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Constant(int() | float() as value):
            yield from map(repr, dict.fromkeys([value + 1, value - 1, value * 2, value / 2]))
        case ast.Constant(None):
            yield "0"
        case ast.While():
            yield changed(test=ast.Constant(False))
        case ast.If() | ast.IfExp():
            yield from (changed(test=ast.Constant(truth)) for truth in (False, True))
        case ast.comprehension(ifs=[_]):
            yield changed(ifs=[])
        case ast.Subscript(value, ctx=ast.Load()):
            yield value
            yield from (f"({ast.unparse(value)})[{index}]" for index in (0, -1))
        case ast.Attribute(value, name, ast.Load()):
            yield from (changed(attr=other) for other in OTHER_NAMES.get(name, ()))
            yield from [value] * (name in ("T", "real"))
        case ast.Name(name, ast.Load()):
            yield from OTHER_NAMES.get(name, ()) if name not in variables else ()
            if name in variables:
                yield from (other for other in variables if other != name)
                yield from (f"{name} + 1", f"{name} - 1")
        case ast.Call(function, arguments):
            yield from arguments
            for i in range(len(arguments) - 1):
                swapped = [*arguments[:i], arguments[i + 1], arguments[i], *arguments[i + 2 :]]
                yield changed(args=swapped)
            if ast.unparse(function) == "len":
                yield from (f"{text} + 1", f"{text} - 1")
    if isinstance(node, ast.comprehension | ast.For):
        for part in ("1:", ":-1", ":2"):
            yield changed(iter=_expression(f"list({ast.unparse(node.iter)})[{part}]"))


def _expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def functions(tree: ast.Module) -> list[ast.FunctionDef]:
    top = [node for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    return [f for node in top for f in (node.body if isinstance(node, ast.ClassDef) else [node])]


def mutants(name: str) -> Iterator[Mutant]:
    """Each is valid until the next is drawn, since they share one tree."""
    tree = copy.deepcopy(SOURCE)
    (function,) = (f for f in functions(tree) if f.name == name)
    nodes, seen = list(ast.walk(function)), {ast.unparse(function)}
    stored = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    variables = sorted({*stored, *(n.arg for n in nodes if isinstance(n, ast.arg))} - {"self"})
    for parent in nodes:
        for field, value in ast.iter_fields(parent):
            holder, keys = (
                (value, range(len(value))) if type(value) is list else (vars(parent), [field])
            )
            for key in keys:
                if not isinstance(old := holder[key], ast.AST):
                    continue
                for new in replacements(old, variables):
                    holder[key] = _expression(new) if isinstance(new, str) else new
                    if (text := ast.unparse(function)) not in seen:
                        seen.add(text)
                        yield Mutant(name, _change(old, holder[key], parent), tree)
                holder[key] = old


def _change(old: ast.AST, new: ast.AST, parent: ast.AST) -> str:
    line = getattr(old, "lineno", None) or getattr(parent, "lineno", "?")
    before, after = (ast.unparse(node).strip().partition("\n")[0] for node in (old, new))
    return f"line {line}:{getattr(old, 'col_offset', 0)}: {before}  ->  {after}"


@cache
def reached_from(name: str) -> set[str]:
    """The functions that this one may call, itself and the constructor included."""
    known = {function.name: function for function in functions(SOURCE)}
    found = {name, "__init__"}
    for node in ast.walk(known[name]) if name in known else ():
        called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        if (other := called.removeprefix("self.")) in known and other != name:
            found |= reached_from(other)
    return found


def methods_showing(function: str) -> list[str]:
    """The slow solvers see the family only through Z and the KL rate, which are tested anyway."""
    methods = [method for method in METHODS if function in reached_from(method)]
    return [m for m in methods if m not in SOLVERS or function not in reached_from("statistic")]


@cache
def original(P: tuple, f: tuple) -> textbook.Textbook:
    family = textbook.Textbook(P, f)
    family.kl_mean, solve = cache(family.kl_mean), cache(family.weights)
    family.weights = lambda means: solve(tuple(means))
    return family


def original_of(P: Any, f: Any) -> textbook.Textbook:
    return original(tuple(map(tuple, P)), tuple(f))


def built(mutant: Mutant) -> Callable[..., Any]:
    """`make(P, f)`. Slow methods that the change cannot reach are shared with the original."""
    scope: dict[str, Any] = {}
    exec(ast.unparse(mutant.tree), scope)

    def make(P: Any, f: Any) -> Any:
        family, shared = scope["Textbook"](P, f), original_of(P, f)
        if mutant.function not in reached_from("kl_mean"):
            family.kl_mean = shared.kl_mean
        if mutant.function not in reached_from("weights"):
            family.weights = shared.weights
        else:  # T* asks for the same w* again
            solve = cache(lambda means, weights=family.weights: weights(list(means)))
            family.weights = lambda means: solve(tuple(means))
        return family

    return make


def is_caught(make: Callable[..., Any], cases: list) -> bool:
    """A case that catches one mutant is tried first on the next."""
    runner = Runner(InProcess(make), Settings(timeout=PATIENCE))
    for index, case in enumerate(cases):
        if runner.run(case).status == "failed":
            cases.insert(0, cases.pop(index))
            return True
    return False


class Trial(NamedTuple):
    P: list
    f: list
    method: str
    args: list
    accepts: Callable[[Any], bool]


def random_calls(random: np.random.Generator, P: Any, f: Any) -> Iterator[tuple[str, list]]:
    """Ordinary input: mild θ, means inside the range or at its ends, and finite results."""
    low, high = min(f), max(f)

    def mean(ends: float = 0.15) -> float:
        inside = low + (high - low) * random.uniform(0.02, 0.98)
        return float(random.choice([low, high]) if random.random() < ends else inside)

    for _ in range(4):
        thetas = (random.uniform(-3, 3, 2) / (high - low)).tolist()
        yield from ((m, thetas[:1]) for m, names in METHODS.items() if names == ("theta",))
        yield from (("kl_rate", thetas), ("theta_of", [mean(0)]), ("conjugate", [mean()]))
        yield "kl_mean", [mean(), mean(0)]
        count_a, count_b, pulls = (int(10 ** random.uniform(0, 3.5)) for _ in range(3))
        yield "statistic", [count_a, mean(0.3), count_b, mean(0.3)]
        settings = [10 ** random.uniform(-8, -0.5), random.uniform(1.05, 3), random.uniform(1, 5)]
        yield "threshold", [pulls, int(random.integers(2, 9)), *settings]
    yield from (("explicit_constant", []), ("kl_mean", [mean(0.5)] * 2))
    means = [mean() for _ in range(random.integers(2, 6))]
    if means.count(max(means)) == 1:
        yield from (("weights", [means]), ("characteristic_time", [means]))

    family, arms = original_of(P, f), int(random.integers(2, 6))
    laws = [family.stationary(tilt / (high - low)) for tilt in random.normal(0, 2.5, arms)]
    rates = random.dirichlet([2] * arms)
    order = [*random.permutation(2 * [*range(arms)]), *random.choice(arms, 2000, p=rates)]
    rewards = [random.choice(f, len(order), p=law) for law in laws]
    history = [[int(arm), float(rewards[arm][time])] for time, arm in enumerate(order)]
    early = random.integers(0, [2 * arms, 2 * arms, 3 * arms, 6 * arms, 60, 150])
    yield from (("next_arm", [arms, history[:time]]) for time in early)
    if arms == 3:  # a real run keeps its scores close, where a random order seldom does
        own = history[: 2 * arms]
        while len(own) < 36 and random.random() > 0.04:
            yield "next_arm", [arms, own]
            try:
                arm = int(family.next_arm(arms, own))
            except ValueError:
                break
            own = [*own, [arm, float(rewards[arm][len(own)])]]
    before, after = 0, len(history)
    while after - before > 1:  # a time at which the original turns to stopping
        middle = (before + after) // 2
        stops = family.answer(arms, history[:middle], *settings) is not None
        before, after = (before, middle) if stops else (middle, after)
    yield from (("answer", [arms, history[:time], *settings]) for time in (*early, before, after))


def acceptance(family: textbook.Textbook, method: str, args: list) -> Callable[[Any], bool]:
    """The original's result, give or take what the manual allows."""
    if method == "answer":  # β moved by 0.05
        arms, history, delta, *rest = args
        allowed = [family.answer(arms, history, delta * k, *rest) for k in (0.975, 1.025)]
        return lambda value: np.ndim(value) == 0 and value in allowed
    if method == "next_arm":  # any tie-break, and t with or without the coming pull
        (counts, means), allowed = family.estimates(*args), set()
        for forcing, time in product([len(args[1]), len(args[1]) + 1], repeat=2):
            scores = -counts
            if counts.min() >= max(1, family.exploration(forcing, args[0])):
                is_tied = means.count(max(means)) > 1
                scores = 0 * counts if is_tied else family.weights(means) - counts / time
            allowed |= set(np.flatnonzero(scores >= scores.max() - 1e-3))
        return lambda value: value in allowed
    truth = getattr(family, method)(*args)

    def accepts(value: Any) -> bool:
        if np.shape(value) != np.shape(truth):
            return False
        scale = truth.sum() / np.sum(value) if method.endswith("vector") else 1
        return np.allclose(np.multiply(value, scale), truth, rtol=1e-6, atol=1e-9)

    return accepts


@cache
def trials() -> list[Trial]:
    random, made = np.random.default_rng(2027), []
    for _ in range(80):
        size = int(random.integers(2, 5))
        P = (0.7 * random.dirichlet([1] * size, size) + 0.3 / size).tolist()
        f = (random.uniform(-2, 2, size) * random.choice([1, 1, 5])).round(1).tolist()
        if random.random() < 0.3:  # two states share a reward
            f[-1] = f[0]
        for method, args in random_calls(random, P, f) if np.ptp(f) > 0.5 else ():
            with suppress(ValueError):  # the original cannot solve for w* at means an ulp apart
                made.append(Trial(P, f, method, args, acceptance(original_of(P, f), method, args)))
    return made


def _give_up(*_: object) -> None:
    raise TimeoutError


def difference(make: Callable[..., Any], function: str) -> str:
    """The first random call on which the mutant parts from the original, if there is one."""
    family_of = cache(lambda P, f: make([list(row) for row in P], list(f)))
    signal.signal(signal.SIGALRM, _give_up)
    methods = methods_showing(function)
    for P, f, method, args, accepts in (trial for trial in trials() if trial.method in methods):
        if function == "weights" and method == "next_arm" and len(args[1]) > 2 * args[0] + 1:
            continue  # slow, and only a run's first ties tell more than w* itself
        signal.alarm(PATIENCE)
        try:
            if accepts(getattr(family_of(tuple(map(tuple, P)), tuple(f)), method)(*args)):
                continue
        except Exception as error:
            return f"{method} raises {type(error).__name__} at {str(args)[:70]}, f = {f}"
        finally:
            signal.alarm(0)
        return f"{method} differs at {str(args)[:70]}, f = {f}"
    return ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", default=[f.name for f in functions(SOURCE)])
    parser.add_argument("--vectors", help="take the cases from this file")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    known = read_vectors(options.vectors) if options.vectors else builtin_vectors()
    ordinary = [c for c in select(known, level="ordinary") if c.applies(resolve_conventions())]
    counts: Counter[str] = Counter()
    for name in options.functions:
        methods = methods_showing(name)
        cases = [case for case in ordinary if case.method in methods]
        cases.sort(key=lambda case: (case.method != name, case.method in SOLVERS))
        for mutant in mutants(name):
            make = built(mutant)
            if is_caught(make, cases):
                counts["caught"] += 1
                if counts["caught"] % CONTROL_STRIDE == 0:
                    counts["seen" if difference(make, name) else "unseen"] += 1
            elif found := difference(make, name):
                counts["missed"] += 1
                print(f"MISSED      {name}, {mutant.change}\n            {found}", flush=True)
            else:
                counts["equivalent"] += 1
                print(f"equivalent  {name}, {mutant.change}", flush=True)
    print(
        f"{counts['caught']} mutants were caught, {counts['equivalent']} change no result in "
        f"{len(trials())} random calls, and {counts['missed']} were missed.\nThe random calls "
        f"expose {counts['seen']} of a sample of {counts['seen'] + counts['unseen']} caught ones."
    )
    sys.exit(bool(counts["missed"]))


if __name__ == "__main__":
    main()
