"""Learning one column's encoding, as a dictionary of plain data, and applying it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mercer.kernels import BagOfWords, Kernel, Spectrum, WeightedDegree
from mercer.tables.cells import spelled
from mercer.tables.encoding import seasons
from mercer.tables.encoding.levels import case_matters, lookalike, positions, unify
from mercer.tables.options import Notes, counted, listed, shown
from mercer.tables.values.codes import find_code

Column = dict[str, Any]

STRINGS = ("text", "sequence")
_NORMAL_RANGE = 3.29  # standard deviations that hold the middle 90% of a normal distribution
_FARTHEST = 1e100  # standard deviations, so that squared distances stay finite


def learn(
    name: str,
    kind: str,
    values: pd.Series,
    missing: Sequence[str] | None,
    most_levels: int | None,
    robust: bool,
    notes: Notes,
) -> Column:
    column: Column = {"name": name, "kind": kind, "missing": int(values.isna().sum())}
    if kind == "category":
        return column | _learn_levels(name, spelled(values), most_levels, notes)
    if kind in STRINGS:
        lengths = values.dropna().map(len)
        fold_case = kind == "sequence" and _case_is_noise("".join(values.dropna()))
        sample = "".join(values.dropna().iloc[:500])
        return column | {
            "aligned": bool(len(lengths) and lengths.min() == lengths.max()),
            "letters": len(set(sample.upper() if fold_case else sample)),
            "fold_case": fold_case,
        }
    numbers = as_days_or_numbers(values)
    code = find_code(numbers, name, missing, notes) if kind == "number" else None
    present = numbers[np.isfinite(numbers) & (numbers != code)]
    fill = float(np.median(present)) if len(present) else 0.0
    centre, scale = standardisation(np.append(present, np.full(len(numbers) - len(present), fill)), robust)
    if kind == "date":
        column["seasons"] = seasons.shown_by(present)
    return column | {
        "missing": len(numbers) - len(present),
        "code": code,
        "fill": fill,
        "centre": centre,
        "scale": scale,
    }


def _case_is_noise(letters: str) -> bool:
    """It is in DNA and RNA, and in other runs of letters if they keep to one case, as proteins do."""
    if not re.fullmatch(r"[A-Za-z*.\s-]*+", letters):
        return False
    bases = [letters.count(base) + letters.count(base.lower()) for base in "ACGTUN-"]
    is_dna = sum(bases) >= 0.9 * len(letters) and sum(map(bool, bases[:5])) > 2
    return is_dna or letters.isupper() or letters.islower()


def folds_case(column: Column) -> bool:
    """Model files of format 1 do not say, and were trained with case folded."""
    return column.get("fold_case", True)


def standardisation(numbers: np.ndarray, robust: bool = False) -> tuple[float, float]:
    """A centre and a scale. Two values become 0 and 1, as a rare flag would otherwise outweigh all else."""
    low, high = numbers.min(), numbers.max()
    if ((numbers == low) | (numbers == high)).all():
        return float(low), float(high - low) or 1.0
    size = max(-low, high)  # so that the squares neither overflow nor vanish
    centre, scale = (numbers / size).mean(), (numbers / size).std()
    if robust:
        bottom, centre, top = np.quantile(numbers / size, [0.05, 0.5, 0.95])
        scale = (top - bottom) / _NORMAL_RANGE or scale
    return float(centre * size), float(scale * size) or 1.0


def _learn_levels(name: str, texts: np.ndarray, most: int | None, notes: Notes) -> Column:
    counts = Counter(unify(texts[texts != ""], name, notes))
    levels = sorted(level for level, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:most])
    if len(counts) > len(levels):
        notes.add(
            f"column {shown(name)} has {len(counts):,} categories; all but the {len(levels)} commonest count as one"
        )
    for rare in sorted(levels, key=counts.__getitem__)[:20]:
        if (other := lookalike(rare, levels)) and counts[other] >= counts[rare]:
            notes.add(
                f"{shown(rare)} and {shown(other)} in column {shown(name)} look alike, but count as two categories"
            )
            break
    return {"levels": levels, "complete": len(counts) == len(levels), "fold_case": not case_matters(counts)}


def output_names(column: Column) -> list[str]:
    name = column["name"]
    if column["kind"] in seasons.SEASONS:
        return [f"{name} {ending}" for ending in seasons.endings(column["kind"])]
    if column["kind"] == "category":
        return [f"{name}={level}" for level in column["levels"]]
    return [name, f"{name} is missing"] if column["missing"] and column["kind"] not in STRINGS else [name]


def encode_numbers(column: Column, values: pd.Series, out: np.ndarray, notes: Notes) -> None:
    """Fill `out`, which holds zeros, with the features of a number, date, season or category."""
    if column["kind"] in seasons.SEASONS:
        out[:] = seasons.features(column["kind"], plain_numbers(column, values, notes))
        return
    if column["kind"] == "category":
        places = level_codes(column, values, notes)
        out[np.flatnonzero(places >= 0), places[places >= 0]] = 1
        return
    numbers = plain_numbers(column, values, notes)
    missing = np.isnan(numbers)
    with np.errstate(over="ignore"):
        scaled = (np.where(missing, column["fill"], numbers) - column["centre"]) / column["scale"]
    out[:, 0] = np.clip(scaled, -_FARTHEST, _FARTHEST)
    if column["missing"]:
        out[:, 1] = missing


def level_codes(column: Column, values: pd.Series, notes: Notes) -> np.ndarray:
    """Each row's place among the levels, or −1."""
    texts = spelled(values)
    places = positions(texts, column["levels"], folds_case(column))
    unseen = (places < 0) & (texts != "")
    if unseen.any() and column["complete"]:
        subject = f"column {shown(column['name'])} has {listed(dict.fromkeys(texts[unseen]))}"
        rows = counted(int(unseen.sum()), "row")
        notes.add(f"{subject}, not seen in training, which counts as missing ({rows})", values.index[unseen.argmax()])
    return places


def plain_numbers(column: Column, values: pd.Series, notes: Notes) -> np.ndarray:
    """Numbers, dates in days, or places in a season, with NaN for what is missing."""
    numbers = as_days_or_numbers(values)
    if column["kind"] in seasons.SEASONS:
        return seasons.places(column["kind"], numbers)
    missing = np.isnan(numbers) | (numbers == column["code"])
    if missing.any() and not column["missing"]:
        subject = f"column {shown(column['name'])} has no value in {counted(int(missing.sum()), 'row')}"
        notes.add(f"{subject}; the training median stands in", values.index[missing.argmax()])
    return np.where(missing, np.nan, numbers)


def encode_strings(column: Column, values: pd.Series) -> np.ndarray:
    texts = spelled(values)
    fold = column["kind"] == "sequence" and folds_case(column)
    return np.array([text.upper() for text in texts], object) if fold else texts


def string_kernel(column: Column) -> Kernel:
    """Normalised, so that each such column weighs as much as all the numbers together."""
    if column["kind"] == "text":
        return BagOfWords().normalized().on(column["name"])
    # The fewer the letters, the longer a substring must be to say anything.
    k = 5 if column["letters"] <= 8 else 3 if column["letters"] <= 100 else 2
    # At a fixed place longer ones pay, since they weigh little and the short ones count too.
    kernel = WeightedDegree(8 if k == 5 else k) if column["aligned"] else Spectrum(k)
    return kernel.normalized().on(column["name"])


def days(moments: Any) -> Any:
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def as_days_or_numbers(values: pd.Series) -> np.ndarray:
    return days(values.to_numpy("datetime64[us]")) if values.dtype.kind == "M" else values.to_numpy(np.float64)
