"""Time Mercer beside its peers, and print the results as Markdown.

Each entrant runs in a fresh process and warms up on the same few rows. Its time is the median of up to five runs within
two seconds, so a long fit runs once. A speed-up is the fastest peer's time over Mercer's. Public data is read from the
folder that MERCER_DATA names (see benchmark/public.py); a case or peer that is missing is skipped.
"""

import argparse
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmark import machine, report
from benchmark.case import Settings
from benchmark.groups import CASES, GROUPS
from benchmark.results import Results
from benchmark.running import run_case


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if unknown := set(options.names) - set(CASES) - {group.name for group in GROUPS}:
        parser.error(f"no such group or case: {', '.join(sorted(unknown))}; see --list")
    if not 0 < options.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")
    if options.limit is not None and not options.limit > 0:
        parser.error("--limit must be above 0")
    if options.list:
        for group in GROUPS:
            print(group.name, *(f"  {case.name:24} {case.title}" for case in group.cases), sep="\n")
        return 0

    chosen = {
        case.name
        for group in GROUPS
        for case in group.cases
        if not options.names or {group.name, case.name} & set(options.names)
    }
    earlier = options.saved or (options.json if options.json and options.json.exists() else None)
    try:
        results = Results.read(earlier) if earlier else Results()
    except (OSError, ValueError, TypeError) as error:
        parser.error(f"{earlier} holds no results: {error}")
    if not options.saved:
        _run(results, chosen, options)

    shown = results.only(chosen)
    print(report.markdown(shown))
    if options.chart:
        from benchmark.chart import draw

        try:
            draw(shown, options.chart)
        except ValueError as error:
            parser.error(str(error))
    failures = report.failures(shown)
    for failure in failures:
        print(f"Failed: {failure}", file=sys.stderr)
    return 1 if failures else 0


def _run(results: Results, chosen: set[str], options: argparse.Namespace) -> None:
    results.machine = machine.measure(options.scale)
    for group in GROUPS:
        cases = [case for case in group.cases if case.name in chosen]
        if cases and group.warm_up:
            group.warm_up()
        for case in cases:
            settings = Settings(options.scale, options.limit or group.limit)
            if record := run_case(group, case, settings, peers=not options.no_peers):
                results.update(case.name, record)
                if options.json:
                    results.write(options.json)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmark", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", help=f"cases, or groups: {', '.join(group.name for group in GROUPS)} (default: all)")
    add("--list", action="store_true", help="name the cases, and run none")
    add("--scale", type=float, default=1.0, help="use this share of the rows, such as 0.02 for a trial")
    add("--limit", type=float, metavar="SECONDS", help="stop a fit after this long (default: 30 in hard, else 900)")
    add("--no-peers", action="store_true", help="time only Mercer; peers keep their figures in the --json file")
    add("--chart", type=Path, metavar="FILE.png", help="draw the speed-ups")
    files = parser.add_mutually_exclusive_group().add_argument
    files("--json", type=Path, metavar="FILE", help="save after each case, keeping the file's other cases")
    files("--from", type=Path, metavar="FILE", dest="saved", help="show saved results, and run nothing")
    return parser


if __name__ == "__main__":
    # Leave by an exception, so that the entrant's process is stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
