"""GPyTorch's exact process as an estimator: float64, Cholesky factors, and L-BFGS to convergence."""

from typing import Any, Self

import gpytorch
import numpy as np
import torch

_STEPS, _DRAWS, _SLAB_ROWS = 100, 256, 2000


class _Model(gpytorch.models.ExactGP):
    def __init__(self, X: torch.Tensor, y: torch.Tensor, likelihood: Any) -> None:
        super().__init__(X, y, likelihood)
        batch = y.shape[:-1]
        self.mean = gpytorch.means.ZeroMean(batch_shape=batch)
        widths = gpytorch.kernels.RBFKernel(ard_num_dims=X.shape[1], batch_shape=batch)
        self.kernel = gpytorch.kernels.ScaleKernel(widths, batch_shape=batch)
        widths.lengthscale = self.kernel.outputscale = 1.0

    def forward(self, X: torch.Tensor) -> Any:
        return gpytorch.distributions.MultivariateNormal(self.mean(X), self.kernel(X))


class Process:
    """For `classes` it regresses on transformed labels, which is how GPyTorch classifies exactly."""

    def __init__(self, classes: bool = False) -> None:
        self.classes = classes

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        rows, targets = torch.tensor(X), torch.tensor(y)
        likelihood = gpytorch.likelihoods.GaussianLikelihood()
        if self.classes:
            likelihood = gpytorch.likelihoods.DirichletClassificationLikelihood(targets, dtype=torch.float64)
            targets = likelihood.transformed_targets
        self.model = _Model(rows, targets, likelihood).double()
        evidence = gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, self.model)
        optimizer = torch.optim.LBFGS(
            self.model.parameters(), max_iter=_STEPS, tolerance_change=1e-6, line_search_fn="strong_wolfe"
        )

        def loss() -> torch.Tensor:
            optimizer.zero_grad()
            value = -evidence(self.model(rows), targets).sum()
            value.backward()
            return value

        with gpytorch.settings.max_cholesky_size(len(y)):
            optimizer.step(loss)
            self.log_marginal_likelihood_value_ = np.nan if self.classes else -loss().item() * len(y)
        self.model.eval()
        return self

    def predict(self, X: np.ndarray, return_std: bool = True) -> tuple[np.ndarray, np.ndarray]:
        with torch.no_grad(), gpytorch.settings.max_cholesky_size(1 << 20):
            parts = (self.model(rows) for rows in torch.tensor(X).split(_SLAB_ROWS))
            means, deviations = zip(*((part.mean, part.stddev) for part in parts), strict=True)
        return torch.cat(means, -1).numpy(), torch.cat(deviations, -1).numpy()

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        mean, std = self.predict(X)
        draws = np.exp(mean + std * np.random.default_rng(0).standard_normal((_DRAWS, *mean.shape)))
        return (draws / draws.sum(axis=1, keepdims=True)).mean(axis=0).T
