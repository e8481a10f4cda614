"""PyTorch's forms of the routines in `solvers/linalg`, which describes them. Triangular factors are lower."""

from __future__ import annotations

import torch
from torch import Tensor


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


def outer_less_inverse(factor: Tensor, vectors: Tensor, weight: float) -> Tensor:
    return invert(factor).addmm_(vectors, vectors.T, beta=-weight)


def smallest(values: Tensor, count: int) -> Tensor:
    return values.topk(count, largest=False).indices


def eigh(matrix: Tensor, count: int | None = None, lean: bool = False) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(matrix)
    return values[-(count or 0) :], vectors[:, -(count or 0) :]
