"""Rational functions modulo one polynomial, and the test for zero on which every proof rests.

An element is kept as a sum of products of polynomials, and multiplied out only for that test,
after common factors are set aside. That keeps a proof about as cheap as its statement.
"""

from collections.abc import Callable, Container, Iterable, Mapping
from functools import cache
from itertools import starmap
from typing import Any

from flint import fmpq, fmpq_mpoly
from flint.utils.flint_exceptions import DomainError

from mbproof.exact.budget import Budget
from mbproof.exact.ring import Expr, Poly, Ring, to_fmpq

# A product is a set of (index of a polynomial, exponent); an element gives each a coefficient.
Product = frozenset[tuple[int, int]]
Element = dict[Product, Any]
ONE: Element = {frozenset(): fmpq(1)}


class NotAlgebraicError(Exception):
    """An expression is not a rational function of the field's names."""


def add(*elements: Element) -> Element:
    total: Element = {}
    for element in elements:
        for product, coefficient in element.items():
            total[product] = total[product] + coefficient if product in total else coefficient
    return {product: coefficient for product, coefficient in total.items() if coefficient}


def subtract(left: Element, right: Element) -> Element:
    return add(left, {product: -coefficient for product, coefficient in right.items()})


def multiply(first: Element, *others: Element) -> Element:
    for other in others:
        terms = [{_merge(p, q): c * d for p, c in first.items()} for q, d in other.items()]
        first = terms[0] if len(terms) == 1 else add(*terms)
    return first


def _merge(left: Product, right: Product) -> Product:
    powers = dict(left)
    for index, exponent in right:
        if total := powers.pop(index, 0) + exponent:
            powers[index] = total
    return frozenset(powers.items())


def _ratio(number: Any) -> tuple[int, int]:
    """Far quicker to hash than the number."""
    return int(number.p), int(number.q)


def _split(element: Element) -> tuple[Product, Element]:
    """The greatest common factor of the terms, and the rest, which has no denominator."""
    products = [dict(product) for product in element]
    least = {}
    for index in set().union(*products):
        if exponent := min([product.get(index, 0) for product in products]):
            least[index] = exponent
    inverse = frozenset([(index, -k) for index, k in least.items()])
    return frozenset(least.items()), {_merge(p, inverse): c for p, c in element.items()}


def _key(element: Element) -> frozenset[Any]:
    """The same for all its rational multiples."""
    scale = element[min(element, key=sorted)]
    return frozenset([(product, *_ratio(c / scale)) for product, c in element.items()])


class Field:
    """The fractions of `ring` modulo the irreducible `modulus`, with `definitions` for names."""

    def __init__(
        self, ring: Ring, modulus: Poly, definitions: Mapping[Expr, Expr | Poly], budget: Budget
    ) -> None:
        self.ring, self.modulus, self.definitions, self.budget = ring, modulus, definitions, budget
        self.polynomials: list[Poly] = list(ring.variables.values())
        self._by_shape: dict[tuple[Any, ...], list[int]] = {}
        self._zeros: dict[frozenset[Any], bool] = {}
        self._of_formula = cache(self._of_expression)

    def of(self, value: Expr | Poly) -> Element:
        return (
            self._of_polynomial(value) if isinstance(value, fmpq_mpoly) else self._of_formula(value)
        )

    def _of_polynomial(self, polynomial: Poly) -> Element:
        if not polynomial:
            return {}
        coefficient, monomial = polynomial.leading_coefficient(), polynomial.term_content()
        powers = {(index, int(k)) for index, k in enumerate(monomial.degrees()) if k}
        if len(polynomial) > 1:
            powers.add((self._index(polynomial / (monomial * coefficient)), 1))
        return {frozenset(powers): coefficient}

    def _index(self, polynomial: Poly) -> int:
        shape = len(polynomial), polynomial.coefficient(1), *polynomial.monomial(0)
        alike = self._by_shape.setdefault(shape, [])
        for index in alike:
            if self.polynomials[index] == polynomial:
                return index
        alike.append(len(self.polynomials))
        self.polynomials.append(polynomial)
        return alike[-1]

    def _of_expression(self, expression: Expr) -> Element:
        if expression.is_Rational:
            return {frozenset(): to_fmpq(expression)} if expression else {}
        if expression in self.ring.variables:
            return {frozenset({(self.ring.symbols.index(expression), 1)}): fmpq(1)}
        if expression in self.definitions:
            return self.of(self.definitions[expression])
        if expression.is_Mul:
            return multiply(*map(self.of, expression.args))
        if expression.is_Pow and expression.exp.is_Integer:
            return self.power(self.of(expression.base), int(expression.exp))
        if expression.is_Add:
            total = add(*map(self.of, expression.args))
            divides = any(exponent < 0 for product in total for _, exponent in product)
            return total if divides else self.collapse(total)
        raise NotAlgebraicError(expression)

    def linear_form(self, expression: Expr, terms: Container[Expr]) -> dict[Expr, Element]:
        """The coefficients of an expression that is linear in `terms`; its constant is under 1."""
        if expression in terms:
            return {expression: ONE}
        if not (expression.is_Add or expression.is_Mul):
            return {1: self.of(expression)}
        parts = [self.linear_form(part, terms) for part in expression.args]
        if expression.is_Add:
            present = dict.fromkeys(term for part in parts for term in part)
            return {term: add(*(part.get(term, {}) for part in parts)) for term in present}
        varying, *constants = sorted(parts, key=lambda part: part.keys() == {1})
        if any(part.keys() != {1} for part in constants):
            raise NotAlgebraicError(expression)
        return {term: multiply(c, *(part[1] for part in constants)) for term, c in varying.items()}

    def power(self, element: Element, exponent: int) -> Element:
        if exponent > 0:
            return multiply(*[element] * exponent)
        element = self.collapse(element)
        if self.is_zero(element):
            raise ZeroDivisionError
        ((product, coefficient),) = element.items()
        return {frozenset((i, k * exponent) for i, k in product): coefficient**exponent}

    def collapse(self, element: Element) -> Element:
        """The same element as a single product."""
        if len(element) <= 1:
            return element
        shared, rest = _split(element)
        total = sum(starmap(self._expand, rest.items()), self.ring.zero)
        return multiply({shared: fmpq(1)}, self.of(total))

    def _expand(self, powers: Iterable[tuple[int, int]], coefficient: Any) -> Poly:
        factors = [self.polynomials[index] for index, k in powers for _ in range(k)]
        result = self.ring.one * coefficient
        for factor in sorted(factors, key=len):
            result = self.budget.multiply(result, factor)
        return result

    def fraction(self, element: Element) -> tuple[Poly, Poly]:
        """A numerator and a denominator."""
        for product, coefficient in self.collapse(element).items():
            return self._expand(product, coefficient), self._expand(
                ((i, -k) for i, k in product), 1
            )
        return self.ring.zero, self.ring.one

    def is_zero(self, element: Element) -> bool:
        """Whether the modulus, which is prime, divides a factor of the numerator."""
        self.budget.check()
        if len(element) <= 1:
            return self._has_zero_factor(element)
        # Several proofs come down to the same identity, up to a factor.
        shared, rest = _split(element)
        key = _key(rest)
        if key not in self._zeros:
            self._zeros[key] = self._has_zero_factor(self.collapse(rest))
        return self._zeros[key] or self._has_zero_factor({shared: 1})

    def learn_zero(self, element: Element) -> None:
        """Take as shown that the element is zero, unless through a factor of all its terms."""
        shared, rest = _split(element)
        if rest and not self._has_zero_factor({shared: 1}):
            self._zeros[_key(rest)] = True

    def _has_zero_factor(self, single: Element) -> bool:
        factors = (self.polynomials[i] for product in single for i, k in product if k > 0)
        return not single or any(map(self._vanishes, factors))

    def _vanishes(self, polynomial: Poly) -> bool:
        if polynomial.degrees()[0] < self.modulus.degrees()[0]:
            return False
        self.budget.check()
        try:
            polynomial / self.modulus
        except DomainError:
            return False
        return True

    def substitution(self, image: Callable[[Poly], Poly]) -> Callable[[Element], Element]:
        """A homomorphism of polynomials, extended to elements."""

        @cache
        def of_power(index: int, exponent: int) -> Element:
            return self.power(self.of(image(self.polynomials[index])), exponent)

        return lambda element: add(
            *(
                multiply({frozenset(): coefficient}, *starmap(of_power, product))
                for product, coefficient in element.items()
            )
        )

    def derivative(self, element: Element, of_polynomial: Callable[[Poly], Element]) -> Element:
        """The product rule, given the derivative of a polynomial."""
        return add(
            *(
                multiply(
                    {_merge(product, frozenset({(index, -1)})): coefficient * exponent},
                    of_polynomial(self.polynomials[index]),
                )
                for product, coefficient in element.items()
                for index, exponent in product
            )
        )
