"""What the three tools share: LIBSVM's style of flags, and how a run ends.

No argument parser reads flags such as ``-w-1 5`` or ``-y -1 1``, or takes ``-h`` for anything but help.
"""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from mercer.arguments import UsageError
from mercer.cli.compiling import announcing_compilation
from mercer.cli.streams import standard_streams

Options = dict[str, Any]


@dataclass(frozen=True)
class Flag:
    name: str
    """Its key among the options."""
    values: str
    """A word for each value that follows the flag."""
    help: str
    default: Any = None
    read: Callable[[str], Any] = str
    suffix: str = ""
    """If given, a number is written straight after the flag, and the option is a list of (number, value)."""


def number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise ValueError("a number")


def ranged(least: float, most: float = math.inf, *, whole: bool = False, above: bool = False) -> Callable[[str], Any]:
    """A reader of numbers from, or with `above` beyond, `least`."""

    def read(text: str) -> float:
        value = number(text)
        if not least <= value <= most or (above and value == least) or (whole and value % 1):
            limits = f"{'above' if above else 'of at least'} {least}" + (f" and at most {most}" * (most < math.inf))
            raise ValueError(f"{'a whole' if whole else 'a'} number {limits}")
        return int(value) if whole else value

    return read


switch = ranged(0, 1, whole=True)


@dataclass(frozen=True)
class Tool:
    name: str
    files: str
    """A word for each file, in brackets if it is optional."""
    flags: dict[str, Flag]
    work: Callable[..., None]
    """Called with the options and the files."""
    compiles: bool = False

    def run(self, argv: Sequence[str] | None) -> int:
        """The exit status."""
        arguments = list(sys.argv[1:] if argv is None else argv)
        if arguments == ["--help"]:
            print(self.usage())
            return 0
        try:
            options, files = self.parse(arguments)
            announce = self.compiles and not options["quiet"]
            with standard_streams(), warnings.catch_warnings(), announcing_compilation() if announce else nullcontext():
                warnings.showwarning = _warner()
                self.work(options, *files)
            return 0
        except UsageError as error:
            print(f"ERROR: {error}", file=sys.stderr)
            print(self.usage())
        except BrokenPipeError:  # the reader has seen enough
            pass
        except OSError as error:
            print(
                f"ERROR: {error.filename}: {error.strerror}" if error.filename else f"ERROR: {error}", file=sys.stderr
            )
        except (ValueError, MemoryError) as error:
            print(f"ERROR: {str(error) or 'out of memory'}", file=sys.stderr)
        except KeyboardInterrupt:
            return 130
        return 1

    def parse(self, arguments: list[str]) -> tuple[Options, list[str]]:
        options: Options = {flag.name: [] if flag.suffix else flag.default for flag in self.flags.values()}
        files, words = [], iter(arguments)
        for word in words:
            if word == "-" or not word.startswith("-"):
                files.append(word)
                continue
            flag = self.flags.get(word[:2])
            if flag is None or (word[2:] and not flag.suffix):
                raise UsageError(f"unknown option {word!r}")
            texts = [next(words, None) for _ in flag.values.split()]
            values = [_read(flag.read, word, text) for text in texts]
            if flag.suffix:
                options[flag.name].append((_read(number, f"{word[:2]}{flag.suffix}", word[2:]), *values))
            else:
                options[flag.name] = values[0] if len(values) == 1 else tuple(values) or True
        wanted = self.files.split()
        if not len(wanted) - self.files.count("[") <= len(files) <= len(wanted):
            raise UsageError(f"expected {self.files}, but got {len(files)} file name{'s' * (len(files) != 1)}")
        return options, files

    def usage(self) -> str:
        lines = [f"  {f'{key}{flag.suffix} {flag.values}':<16}{flag.help}" for key, flag in self.flags.items()]
        return "\n".join([f"Usage: {self.name} [options] {self.files}", *lines])


def _read(read: Callable[[str], Any], flag: str, text: str | None) -> Any:
    if text is None:
        raise UsageError(f"{flag} lacks a value")
    try:
        return read(text)
    except ValueError as error:
        raise UsageError(f"{flag} takes {error}, not {text!r}") from None


def _warner() -> Callable[..., None]:
    """Shows a few warnings, a line each: grid.py never reads standard error, and would hang on a full pipe."""
    shown: set[str] = set()

    def show(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in shown and len(shown) < 10:
            shown.add(str(message))
            print(f"WARNING: {message}", file=sys.stderr)

    return show
