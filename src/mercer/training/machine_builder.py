"""From the user's options to an unfitted machine, with a kernel that suits the table's encoding."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd

import mercer
from mercer.arguments import argument
from mercer.kernels import AdditiveChiSquared, ChiSquared, Kernel, Matern
from mercer.machines.named_kernels import check_kernel_parameters, resolve_kernel, takes_gamma
from mercer.tables.encoding.encoder import TableEncoder
from mercer.tables.notices import counted
from mercer.training.dataset import Dataset
from mercer.training.machine_specs import MachineSpec
from mercer.training.options import KERNEL_PARAMETERS, MACHINE_PARAMETERS, Options, kernel_widths

_SAMPLED_ROWS = 2000  # that a named kernel's gamma comes from


def bare_machine(spec: MachineSpec, options: Options) -> Any:
    """The machine with the parameters that the user has set, but not yet its kernel. Others are refused."""
    machine = getattr(mercer, spec.machine)()
    accepted = machine.get_params(deep=False)
    parameters = options.given(MACHINE_PARAMETERS)
    for name in parameters:
        if name not in accepted:
            raise ValueError(f"{argument(name)} does not apply to {spec.machine}.")
    if options.balanced and "class_weight" not in accepted:
        raise ValueError(f"{argument('balanced', True)} does not apply to {spec.machine}.")
    if options.landmarks and spec.most_exact_rows is None:
        cure = f"Use {argument('model', 'svc')} or {argument('model', 'svr')}"
        raise ValueError(f"{spec.machine} has no form on landmarks. {cure}.")
    if options.neighbors and not spec.has_neighbors:
        raise ValueError(f"{argument('neighbors')} is for regression, and does not apply to {spec.machine}.")
    if options.neighbors:
        parameters["n_neighbors"] = options.neighbors
    if options.balanced:
        parameters["class_weight"] = "balanced"
    if "probability" in accepted:
        parameters["probability"] = options.proba
    if "random_state" in accepted:
        parameters["random_state"] = options.random_state
    machine.set_params(**spec.defaults | parameters, n_jobs=options.n_jobs)
    machine._check_parameters()
    return machine


def landmark_count(spec: MachineSpec, n_rows: int, options: Options) -> int | None:
    """How many landmarks a machine gets for a table of that size, if any. A notice tells if nobody asked."""
    has_chosen = options.landmarks or options.neighbors or options.exact
    if has_chosen or spec.most_exact_rows is None or n_rows <= spec.most_exact_rows:
        return options.landmarks
    cause = f"{n_rows:,} rows are many, so the kernel is approximated on {counted(spec.landmarks, 'landmark')}"
    warnings.warn(f"{cause}; {argument('exact', True)} overrides", stacklevel=2)
    return spec.landmarks


def set_fixed_kernel(machine: Any, dataset: Dataset, encoder: TableEncoder, options: Options, gamma: str) -> None:
    """Give a machine its kernel for the encoder's output. `gamma` is the default rule for a Gaussian's width."""
    accepted = machine.get_params(deep=False)
    parameters = kernel_parameters(dataset, encoder, options, "gamma" in accepted, gamma)
    if isinstance(parameters.get("kernel"), Kernel):
        parameters["kernel"] = encoder._suited(parameters["kernel"])
    if accepted.get("n_neighbors") and "kernel" not in parameters:
        # Neighbours are for detail, which a Gaussian would smooth away.
        parameters["kernel"] = 1.0 * Matern(np.ones(_sampled_numbers(dataset, encoder).shape[1]), nu=1.5)
    if "bounds" in accepted and options.fixes_widths:  # a Gaussian process would learn the widths anew
        parameters["bounds"] = {f"kernel__{name}": "fixed" for name in kernel_widths(parameters["kernel"])}
    machine.set_params(**parameters)._check_parameters()


def kernel_parameters(
    dataset: Dataset, encoder: TableEncoder, options: Options, takes_names: bool = False, gamma: str = "scale"
) -> dict[str, Any]:
    """The parameters that give a machine the user's kernel, on the numbers and beside a kernel for each text.

    A machine that `takes_names` gets the name, with `gamma`, `degree` and `coef0`, unless there is text.
    """
    kernel, given = options.parsed_kernel, options.given(KERNEL_PARAMETERS)
    _check_signs(kernel, dataset, encoder)
    if isinstance(kernel, Kernel) and given:
        cause = f"{argument(next(iter(given)))} goes with a name such as rbf or poly"
        raise ValueError(f"{cause}. Put it into the text of {argument('kernel')}.")
    if isinstance(kernel, Kernel) and not kernel._numeric:
        return {"kernel": _on_texts(kernel, encoder)}
    if (kernel or given) and not encoder._has_numbers:
        example = argument("kernel", "spectrum(k=3)")
        raise ValueError(f"The table has only text, so it needs a string kernel, such as {example}.")
    if isinstance(kernel, Kernel):
        return {"kernel": encoder._kernel(numbers=kernel)}

    name, has_strings = kernel or "rbf", bool(encoder._schema.strings)
    values = _named_kernel_values(name, given, gamma)
    if takes_names and not has_strings:
        return {"kernel": name} | values
    if not kernel and not given:
        return {"kernel": encoder.kernel_} if has_strings else {}
    check_kernel_parameters(name, **values)
    X = _sampled_numbers(dataset, encoder)
    numbers = resolve_kernel(name, values["gamma"], values["degree"], values["coef0"], X, np.ones(X.shape[0]))
    return {"kernel": encoder._kernel(numbers=numbers)}


def _named_kernel_values(name: str, given: dict[str, Any], gamma: str) -> dict[str, Any]:
    """The parameters of a kernel that is given by name. One that it does not have is refused."""
    is_polynomial = "poly" in name
    applies = {"gamma": takes_gamma(name), "degree": is_polynomial, "coef0": is_polynomial or name == "sigmoid"}
    for parameter in given:
        if not applies[parameter]:
            raise ValueError(f"{argument(parameter)} does not apply to the kernel {name}.")
    return {"gamma": gamma if name == "rbf" else "scale", "degree": 3, "coef0": float(is_polynomial)} | given


def _sampled_numbers(dataset: Dataset, encoder: TableEncoder) -> Any:
    """The encoder's numeric output for the first rows."""
    X = encoder.transform(dataset.table.coded[:_SAMPLED_ROWS])
    return X.select_dtypes("number").to_numpy() if isinstance(X, pd.DataFrame) else X


def _check_signs(kernel: Kernel | str | None, dataset: Dataset, encoder: TableEncoder) -> None:
    """Refuse a chi-squared kernel on scaled columns. One that chooses its columns may keep to those that suit it."""
    is_chi_squared = isinstance(kernel, str) and kernel.endswith("chi2")
    if isinstance(kernel, Kernel) and not kernel._selects_columns:
        is_chi_squared = any(isinstance(part, AdditiveChiSquared | ChiSquared) for part in kernel._walk())
    if not is_chi_squared:
        return
    X = _sampled_numbers(dataset, encoder)
    if X.size and X.min() < 0:
        raise ValueError(
            "The chi-squared kernels take no negative values, and the columns have some once they are scaled. "
            "Use another kernel, or fit the raw counts from Python."
        )


def _on_texts(kernel: Kernel, encoder: TableEncoder) -> Kernel:
    """A kernel that names its columns stays as it is. A bare string kernel goes on each text."""
    if kernel._selects_columns:
        return kernel
    if not encoder._schema.strings:
        cure = f"Name one with {argument('kind', {'COLUMN': 'text'})}"
        raise ValueError(f"That kernel is for text, but no column is read as text. {cure}.")
    return encoder._kernel(strings=kernel)
