"""The text form of kernels, read by recursive descent. Nothing in the text is ever run.

sum      = product {"+" product}
product  = power {"*" power}
power    = atom {"." method arguments} ["**" number]
atom     = number | "(" sum ")" | name [arguments]
"""

from __future__ import annotations

import ast
import difflib
import inspect
import math
import operator
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple, NoReturn

from mercer.kernels.base import Kernel

# scikit-learn's names
_OTHER_NAMES = {"rbf": "gaussian", "poly": "polynomial", "chi2": "chisquared", "additivechi2": "additivechisquared"}
_METHODS = ("on", "normalized", "named")
_WORDS = {"true": True, "false": False, "none": None, "inf": math.inf}
_MOST_CHARACTERS, _MOST_KERNELS, _MOST_DEPTH, _CONTEXT = 1_000_000, 200, 32, 40
_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>[^\W\d]\w*)
      | (?P<string>'(?:[^'\\]|\\[\\'"nrtxuU])*'|"(?:[^"\\]|\\[\\'"nrtxuU])*")
      | (?P<sign>\*\*|\S)
      | (?P<end>\Z)""",
    re.VERBOSE,
)


def parse(text: str) -> Kernel:
    """Read a kernel such as ``"10*gaussian(sigma=0.2) + polynomial(degree=2, coef0=1)"``.

    The syntax is Python's, and names may be in any case. A mistake raises a `ValueError` that points at it.

    Parameters
    ----------
    text : str
        What ``str(kernel)`` writes. Nothing in it is run.

    Returns
    -------
    Kernel

    Examples
    --------
    >>> from mercer.kernels import parse
    >>> parse("2 * rbf(0.5) + linear")
    2 * Gaussian(sigma=0.5) + Linear()
    """
    if not isinstance(text, str):
        raise TypeError(f"parse takes a string, got {type(text).__name__}.")
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(f"The kernel's text has {len(text):,} characters, and the limit is {_MOST_CHARACTERS:,}.")
    return _Parser(text).whole()


@cache
def catalogue() -> dict[str, type[Kernel]]:
    """The kernels that have a text form, by their names in lower case: those exported that take no function."""
    exported = (Kernel._built_in.get(name) for name in sys.modules["mercer.kernels"].__all__)
    kinds = (kind for kind in exported if kind and not inspect.isabstract(kind))
    return {kind.__name__.lower(): kind for kind in kinds if "function" not in inspect.signature(kind).parameters}


class _Token(NamedTuple):
    kind: str | None
    text: str
    position: int


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.n_kernels = text, 0
        self.tokens = (_Token(match.lastgroup, match[0], match.start()) for match in _TOKEN.finditer(text))
        self.next = next(self.tokens)

    def whole(self) -> Kernel:
        first = self.next
        kernel = self.sum(0)
        if self.next.kind != "end":
            self.unexpected("'+', '*' or the end")
        return self.kernel(kernel, first)

    def sum(self, depth: int) -> Any:
        total = self.product(depth)
        while sign := self.accept("+"):
            total = self.attempt(sign, operator.add, total, self.product(depth))
        if self.next.text == "-":
            self.fail(self.next, "kernels cannot be subtracted, as a difference need not be positive semi-definite")
        return total

    def product(self, depth: int) -> Any:
        first, total = self.next, self.power(depth)
        while self.accept("*"):
            token, factor = self.next, self.power(depth)
            total = self.attempt(token if isinstance(total, Kernel) else first, operator.mul, total, factor)
        return total

    def power(self, depth: int) -> Any:
        first, value = self.next, self.atom(depth)
        while self.accept("."):
            if self.next.text not in _METHODS:
                self.unexpected("on, normalized or named")
            name = self.advance()
            value = self.call(name, getattr(self.kernel(value, first), name.text))
        if self.accept("**"):
            value = self.attempt(self.next, operator.pow, self.kernel(value, first), self.number())
        return value

    def atom(self, depth: int) -> Any:
        self.n_kernels += 1
        if self.n_kernels > _MOST_KERNELS:
            self.fail(self.next, f"a kernel may have at most {_MOST_KERNELS} terms")
        if bracket := self.accept("("):
            self.check_depth(bracket, depth)
            value = self.sum(depth + 1)
            self.expect(")")
            return value
        if self.next.kind == "number" or self.next.text == "-":
            return self.number()
        if self.next.kind != "name":
            self.unexpected("a kernel or a number")
        name = self.advance()
        key = name.text.lower().replace("_", "")
        key = _OTHER_NAMES.get(key, key)
        if key not in catalogue():
            close = difflib.get_close_matches(key[:99], catalogue(), 1)
            advice = f"Did you mean {close[0]}?" if close else f"The kernels are {', '.join(catalogue())}."
            self.fail(name, f"there is no kernel {name.text!r:.60}. {advice}")
        kernel = self.call(name, catalogue()[key])
        self.attempt(name, kernel._check)
        return kernel

    def call(self, name: _Token, function: Callable[..., Kernel]) -> Kernel:
        parameters = list(inspect.signature(function).parameters)
        arguments: dict[str, Any] = {}
        takes = f"{name.text} takes {', '.join(parameters) or 'no parameters'}"
        by_name = False
        for token in self.items(")") if self.accept("(") else ():
            if token.kind == "name" and token.text.lower() not in _WORDS:
                key, by_name = self.advance().text, True
                if key not in parameters:
                    self.fail(token, f"{takes}, not {key!r:.60}" + "; text goes in quotes" * (self.next.text != "="))
                if key in arguments:
                    self.fail(token, f"{key} is given twice")
                self.expect("=")
            elif by_name or len(arguments) == len(parameters):
                self.fail(token, f"this value belongs to no parameter: {takes}")
            else:
                key = parameters[len(arguments)]
            arguments[key] = [self.scalar() for _ in self.items("]")] if self.accept("[") else self.scalar()
        return self.attempt(name, function, **arguments)

    def items(self, closing: str) -> Iterator[_Token]:
        """The first token of each item up to the closing bracket. The caller reads the item."""
        while not self.accept(closing):
            if self.next.kind == "end":
                self.unexpected(repr(closing))
            yield self.next
            if not self.accept(",") and self.next.text != closing:
                self.unexpected(f"',' or {closing!r}")

    def scalar(self) -> Any:
        if self.next.kind == "string":
            return self.attempt(self.next, ast.literal_eval, self.advance().text)
        if self.next.text.lower() in _WORDS:
            return _WORDS[self.advance().text.lower()]
        return self.number("a value: a number, True, False, None or text in quotes")

    def number(self, wanted: str = "a number") -> float:
        sign = -1 if self.accept("-") else 1
        if self.next.kind != "number":
            self.unexpected(wanted)
        digits = self.advance().text
        return sign * (int(digits) if digits.isdigit() and len(digits) < 19 else float(digits))

    def kernel(self, value: Any, token: _Token) -> Kernel:
        if not isinstance(value, Kernel):
            self.fail(token, "a number alone is not a kernel; write constant(…)")
        return value

    def attempt(self, token: _Token, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call a function, and blame its refusal on the token."""
        try:
            result = function(*args, **kwargs)
        except (ValueError, TypeError, SyntaxError, OverflowError) as error:
            self.fail(token, str(error))
        self.check_depth(token, _depth(result))
        return result

    def check_depth(self, token: _Token, depth: int) -> None:
        if depth >= _MOST_DEPTH:
            self.fail(token, f"a kernel may be nested at most {_MOST_DEPTH} deep")

    def advance(self) -> _Token:
        token, self.next = self.next, next(self.tokens, self.next)
        return token

    def accept(self, sign: str) -> _Token | None:
        return self.advance() if self.next.text == sign else None

    def expect(self, sign: str) -> None:
        if not self.accept(sign):
            self.unexpected(repr(sign))

    def unexpected(self, wanted: str) -> NoReturn:
        found = "the text ends" if self.next.kind == "end" else f"found {self.next.text!r:.60}"
        self.fail(self.next, f"expected {wanted}, but {found}" + "; a power is written **" * (self.next.text == "^"))

    def fail(self, token: _Token, problem: str) -> NoReturn:
        first = max(token.position - _CONTEXT, 0)
        shown = "".join(c if c.isprintable() else " " for c in self.text[first : token.position + _CONTEXT])
        pointer = " " * (token.position - first) + "^"
        raise ValueError(
            f"Cannot read the kernel at character {token.position + 1}: {problem}\n    {shown}\n    {pointer}"
        ) from None


def _depth(value: Any) -> int:
    """How deeply kernels are nested in a value."""
    if hasattr(value, "parts"):
        return 1 + max(map(_depth, value.parts))
    return 1 + _depth(value.kernel) if hasattr(value, "kernel") else 0
