"""The speed-ups as a bar chart."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from benchmark.comparison import lead
from benchmark.groups import GROUPS
from benchmark.results import Results

# Okabe and Ito's colours, which stay distinct under each kind of colour blindness.
_COLOURS = {"everyday": "#56b4e9", "svm": "#0072b2", "machines": "#e69f00", "search": "#009e73", "landmarks": "#cc79a7"}
_TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


def draw(results: Results, path: Path) -> None:
    bars = {
        group.name: [(record["title"], found) for record in results.records(group) if (found := lead(record))]
        for group in GROUPS
        if group.name in _COLOURS
    }
    ratios = [found.ratio for group_bars in bars.values() for _, found in group_bars]
    if not ratios:
        raise ValueError(f"a chart needs a case with a peer from one of {', '.join(_COLOURS)}")

    figure = Figure(figsize=(8.5, 1.7 + 0.27 * len(ratios)), layout="constrained")
    ax = figure.add_subplot()
    titles: list[str] = []
    for group in GROUPS:
        ordered = sorted(bars.get(group.name, []), key=lambda bar: -bar[1].ratio)
        if not ordered:
            continue
        positions = range(len(titles), len(titles) + len(ordered))
        # Bars start at parity, so that a loss points left.
        lengths = [found.ratio - 1 for _, found in ordered]
        drawn = ax.barh(positions, lengths, left=1, height=0.72, color=_COLOURS[group.name], label=group.title)
        ax.bar_label(drawn, [str(found) for _, found in ordered], padding=3, fontsize="small")
        titles += [title for title, _ in ordered]

    ax.set_yticks(range(len(titles)), titles, fontsize="small")
    ax.set_ylim(len(titles) - 0.4, -0.6)
    ax.set_xscale("log")
    ax.set_xticks(_TICKS, [f"{tick:g}×" for tick in _TICKS])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlim(1 if min(ratios) >= 1 else min(ratios) / 1.6, max(*ratios, 1.5) * 1.4)
    ax.axvline(1, color="#1a1a1a", linewidth=1)
    ax.grid(axis="x", color="#dddddd")
    ax.set_axisbelow(True)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    machine = f"{results.machine['processor']}, {results.machine['cores']} cores"
    ax.set_xlabel(f"Fastest peer's time ÷ Mercer's, on a logarithmic scale ({machine})", fontsize="small")
    figure.suptitle("Fitting with Mercer: speed-up over the fastest peer")
    figure.legend(loc="outside lower center", ncols=len(_COLOURS), frameon=False, fontsize="small")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
