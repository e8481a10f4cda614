"""PyTorch's forms of the routines in `solvers/linalg`, which describes them. Triangular factors are lower."""

from __future__ import annotations

import threading
from functools import cache

import torch
from torch import Tensor

SPARE_MATRICES = 3
"""These routines copy their matrix. `eigh` also has a work space of two, and an inverse is made beside its factor."""
_MOST_EIGH_ROWS = 23_000  # cuSOLVER counts its work space in 32 bits, and has failed from a few hundred rows more

_loading = threading.Lock()


def load_library(where: torch.device) -> None:
    """PyTorch loads CUDA's linear algebra at the first call, which fails if two threads make it at once."""
    with _loading:
        _first_call(where)


@cache
def _first_call(where: torch.device) -> None:
    torch.linalg.cholesky_ex(torch.ones((1, 1), dtype=torch.float64, device=where))


def cholesky(matrix: Tensor) -> Tensor | None:
    factor, failed = torch.linalg.cholesky_ex(matrix)
    return None if failed else factor


def factorise(matrix: Tensor) -> bool:
    if (factor := cholesky(matrix)) is not None:
        matrix.copy_(factor)
    return factor is not None


def solve(factor: Tensor, rhs: Tensor, transposed: bool = False) -> Tensor:
    columns = rhs[:, None] if rhs.ndim == 1 else rhs
    solved = torch.linalg.solve_triangular(factor.T if transposed else factor, columns, upper=transposed)
    return solved.reshape(rhs.shape)


triangular_solve = solve


def cho_solve(factor: Tensor, rhs: Tensor) -> Tensor:
    return solve(factor, solve(factor, rhs), transposed=True)


def triangular_inverse(factor: Tensor) -> Tensor:
    return solve(factor, torch.eye(len(factor), dtype=factor.dtype, device=factor.device))


def invert(factor: Tensor) -> Tensor:
    return torch.cholesky_inverse(factor).contiguous()


def add_outer_products(symmetric: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    return symmetric.addmm_(rows.T * weights.to(rows.dtype), rows)


def outer_less_inverse(factor: Tensor, vectors: Tensor, weight: float) -> Tensor:
    return invert(factor).addmm_(vectors, vectors.T, beta=-weight)


def smallest(values: Tensor, count: int) -> Tensor:
    return values.topk(count, largest=False).indices


def eigh(matrix: Tensor, count: int | None = None, lean: bool = False) -> tuple[Tensor, Tensor]:
    if len(matrix) > _MOST_EIGH_ROWS:
        return NotImplemented
    values, vectors = torch.linalg.eigh(matrix)
    return values[-(count or 0) :], vectors[:, -(count or 0) :]
