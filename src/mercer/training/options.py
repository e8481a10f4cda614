"""What the user has asked of training, in the words of `mercer.train`. The command line fills in the same."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from mercer.arguments import UsageError, argument
from mercer.checks import check_choice, check_flag, check_number, refuse
from mercer.kernels import Kernel, parse
from mercer.learned.effort import EFFORTS
from mercer.learned.roles import check_monotone
from mercer.likelihoods.choice import CLASS_LOSSES, VALUE_LOSSES, loss_name
from mercer.machines.dependence import N_FOLDS
from mercer.machines.named_kernels import KERNEL_NAMES
from mercer.tables.encoding.kinds import KINDS
from mercer.tables.options import ReadOptions
from mercer.tables.targets import CLASSIFICATION, REGRESSION
from mercer.training.machine_specs import LEARNED, implied_task, specs_named
from mercer.training.scorers import check_scoring_name

KERNEL_PARAMETERS = ("gamma", "degree", "coef0")
MACHINE_PARAMETERS = ("C", "nu", "epsilon", "alpha")
_SEARCH_SETTINGS = ("folds", "scoring", "search_rows")


@dataclass(frozen=True)
class Options:
    """Checked as it is made, so that a slip does not wait for the table to be read. `mercer.train` explains each."""

    # The table and its columns' roles
    reading: ReadOptions = field(default_factory=ReadOptions)
    target: Any = None
    task: str | None = None
    positive: Any = None
    weight: Any = None
    group: Any = None
    time: Any = None
    exposure: Any = None
    monotone: Mapping[Any, str] = field(default_factory=dict)
    ignore: Sequence[Any] = ()
    kind: Mapping[Any, str] = field(default_factory=dict)

    # The machine
    model: str | None = None
    loss: str | None = None
    kernel: str | None = None
    C: float | None = None
    gamma: float | str | None = None
    nu: float | None = None
    epsilon: float | None = None
    alpha: float | None = None
    degree: int | None = None
    coef0: float | None = None
    balanced: bool = False
    proba: bool = True
    landmarks: int | None = None
    neighbors: int | None = None
    exact: bool = False

    # Validation and the search
    holdout: float = 0.2
    folds: int | None = None
    scoring: str | None = None
    search_rows: int | None = None
    effort: str | None = None
    time_budget: float | None = None

    random_state: int = 0
    n_jobs: int | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Options:
        """The options among a function's or a command's arguments, which have the same names."""
        return cls(**{option.name: arguments[option.name] for option in fields(cls) if option.name in arguments})

    def __post_init__(self) -> None:
        if isinstance(self.weight, str) and not self.weight:  # no column, as in `evaluate`
            object.__setattr__(self, "weight", None)
        self._check_values()
        for name in self.given(("landmarks", "neighbors")) if self.exact else ():
            raise ValueError(f"{argument('exact', True)} and {argument(name)} contradict each other.")
        if self.neighbors and not (self.model and specs_named(self.model)[0].has_neighbors):
            raise UsageError(f"{argument('neighbors')} is for a regression by {argument('model', 'gp')}.")
        if self.model and self.task and self.task not in [spec.task for spec in specs_named(self.model)]:
            raise UsageError(f"{argument('model', self.model)} is not for {self.task}.")
        self._check_learning()
        self._check_search()
        if self.parsed_kernel == "precomputed":
            raise ValueError(
                "A table holds features, so the kernel cannot be precomputed. mercer-svm-train -t 4 takes one."
            )

    def _check_learning(self) -> None:
        """Refuse what does not go with a learned kernel, if one is asked for."""
        if not self.asks_to_learn:
            return
        reason = argument("model", self.model) if self.model else argument(self.for_learning[0])
        if self.model and specs_named(self.model)[0].model != LEARNED:
            raise UsageError(f"{argument(self.for_learning[0])} needs a learned kernel, and not {reason}.")
        for name in ["exact"] if self.exact else self.given(_SEARCH_SETTINGS):
            raise UsageError(f"{argument(name)} does not apply to {reason}, which needs no search.")
        if self.exposure is not None and self.loss in CLASS_LOSSES:
            raise UsageError(
                f"{argument('exposure')} is for counts and amounts, and not {argument('loss', self.loss)}."
            )
        if self.task and self._task_of_the_loss not in (None, self.task):
            given = argument("loss", self.loss) if self.loss else argument("exposure")
            raise UsageError(f"{given} is not for {self.task}.")

    def _check_search(self) -> None:
        """Refuse what steers a search, for a model that has none."""
        if self.model and not specs_named(self.model)[0].is_searched and not self.asks_to_learn:
            for name in self.given(("scoring", "time_budget")):
                cause = f"{argument(name)} does not apply to {argument('model', self.model)}"
                raise UsageError(f"{cause}, which needs no search.")

    def _check_values(self) -> None:
        if self.loss is not None:
            object.__setattr__(self, "loss", loss_name(self.loss, VALUE_LOSSES + CLASS_LOSSES))
        check_monotone(self.monotone)
        check_choice("task", self.task, (CLASSIFICATION, REGRESSION, None))
        check_number("random_state", self.random_state, least=0, most=2**32 - 1, whole=True)
        if not isinstance(self.model, str | None):
            raise refuse("model", self.model, 'the name of a model, such as "svc"')
        check_number("holdout", self.holdout, least=0, most=0.9)
        for name in ("balanced", "proba", "exact"):
            check_flag(name, getattr(self, name))
        for name, least in (("folds", 2), ("search_rows", 100), ("landmarks", 1), ("neighbors", 1)):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), least=least, whole=True)
        if self.time_budget is not None:
            check_number("time_budget", self.time_budget, least=1)
        if self.effort is not None:
            check_choice("effort", self.effort, tuple(EFFORTS))
        if self.scoring is not None:
            check_scoring_name(self.scoring)
        for kind in self.kind.values():
            check_choice("kind", kind, KINDS)

    def given(self, names: Sequence[str]) -> dict[str, Any]:
        """Those of these options that the user has set."""
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    @property
    def asked_task(self) -> str | None:
        """The task that the user has named: outright, by a loss or an exposure, or by a model."""
        return self.task or self._task_of_the_loss or (implied_task(self.model) if self.model else None)

    @property
    def _task_of_the_loss(self) -> str | None:
        if self.loss in CLASS_LOSSES:
            return CLASSIFICATION
        return REGRESSION if self.loss or self.exposure is not None else None

    @property
    def for_learning(self) -> list[str]:
        """The options that are set and that only a learned kernel has."""
        return [*self.given(("loss", "exposure", "effort")), *["monotone"] * bool(self.monotone)]

    @property
    def asks_to_learn(self) -> bool:
        return bool(self.for_learning) or (self.model is not None and specs_named(self.model)[0].model == LEARNED)

    @property
    def shapes_kernel(self) -> bool:
        """Whether the user has said anything of the kernel or of its approximation."""
        return bool(self.given(("kernel", "landmarks", *KERNEL_PARAMETERS))) or self.exact

    @property
    def asks_for_svm(self) -> bool:
        """Whether any option is for the SVMs or their search alone."""
        return self.shapes_kernel or not self.proba or bool(self.given(MACHINE_PARAMETERS + _SEARCH_SETTINGS))

    @property
    def n_folds(self) -> int:
        return self.folds or N_FOLDS

    @cached_property
    def parsed_kernel(self) -> Kernel | str | None:
        """The kernel's name, or the kernel that its text describes."""
        if self.kernel is None:
            return None
        name = self.kernel.strip().lower()
        return name if name in (*KERNEL_NAMES, "precomputed") else parse(self.kernel)

    @property
    def fixes_widths(self) -> bool:
        """Whether the user has set the kernel's width, by `gamma` or in its text, if only to the default of 1."""
        widths = kernel_widths(self.parsed_kernel)
        # As in gaussian(sigma=1) or gaussian(1), which the parsed kernel cannot tell from gaussian().
        is_written = bool(widths and re.search(r"sigma|\(\s*[\d.]", self.kernel or ""))
        return self.gamma is not None or is_written or any(np.any(np.asarray(width) != 1) for width in widths.values())

    @property
    def fixed_parameters(self) -> list[str]:
        """What a search must leave alone."""
        fixed = list(self.given(MACHINE_PARAMETERS))
        return [*fixed, "gamma"] if self.fixes_widths else fixed


def kernel_widths(kernel: Kernel | str | None) -> dict[str, Any]:
    """A kernel's widths, by their names among its parameters."""
    parameters = kernel.get_params() if isinstance(kernel, Kernel) else {}
    return {name: value for name, value in parameters.items() if name.endswith("sigma")}
