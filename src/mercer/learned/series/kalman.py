"""The Kalman filter and smoother of `state_space`, as compiled loops over rows that are sorted by series and time.

A state is a level, a drift, a slope, a wobble and the seasons' coefficients. A row observes level + wobble + waves ·
coefficients. `moves` has, for each row, what the time since the last did: see `Dynamics.moves`. Its first entry is
negative where a series begins.
"""

from __future__ import annotations

import numpy as np

from mercer.runtime.compiled import loop

LEVEL, DRIFT, SLOPE, WOBBLE, SEASONS = range(5)
GAP, CLIMB, SLOPE_KEPT, WOBBLE_KEPT, LEVEL_NOISE, SHARED_NOISE, SLOPE_NOISE, WOBBLE_NOISE = range(8)


@loop
def fill_gains(
    moves: np.ndarray,
    waves: np.ndarray,
    noises: np.ndarray,
    prior: np.ndarray,
    season_noises: np.ndarray,
    covariance: np.ndarray,
    gains: np.ndarray,
    variances: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Each row's gain and the variance of its signal given the earlier rows. A row of infinite noise is not observed.

    `ends` gets the covariance of each series' last level, drift, slope and wobble, and then its seasons' variance.
    """
    size, series = len(prior), -1
    for row in range(len(moves)):
        move = moves[row]
        if move[GAP] < 0:
            series += 1
            for i in range(size):
                for j in range(size):
                    covariance[i, j] = prior[i] if i == j else 0.0
        elif move[GAP] > 0:
            for j in range(size):
                covariance[LEVEL, j] += move[GAP] * covariance[DRIFT, j] + move[CLIMB] * covariance[SLOPE, j]
                covariance[SLOPE, j] *= move[SLOPE_KEPT]
                covariance[WOBBLE, j] *= move[WOBBLE_KEPT]
            for i in range(size):
                covariance[i, LEVEL] += move[GAP] * covariance[i, DRIFT] + move[CLIMB] * covariance[i, SLOPE]
                covariance[i, SLOPE] *= move[SLOPE_KEPT]
                covariance[i, WOBBLE] *= move[WOBBLE_KEPT]
            covariance[LEVEL, LEVEL] += move[LEVEL_NOISE]
            covariance[LEVEL, SLOPE] += move[SHARED_NOISE]
            covariance[SLOPE, LEVEL] += move[SHARED_NOISE]
            covariance[SLOPE, SLOPE] += move[SLOPE_NOISE]
            covariance[WOBBLE, WOBBLE] += move[WOBBLE_NOISE]
            for i in range(SEASONS, size):
                covariance[i, i] += move[GAP] * season_noises[i - SEASONS]

        gain = gains[row]
        for j in range(size):
            gain[j] = covariance[LEVEL, j] + covariance[WOBBLE, j]
        for i in range(SEASONS, size):
            wave = waves[row, i - SEASONS]
            for j in range(size):
                gain[j] += wave * covariance[i, j]
        variance = gain[LEVEL] + gain[WOBBLE]
        for i in range(SEASONS, size):
            variance += waves[row, i - SEASONS] * gain[i]
        variances[row] = max(variance, 0.0)
        precision = 1 / (variances[row] + noises[row])
        for i in range(size):
            share = gain[i] * precision
            for j in range(size):
                covariance[i, j] -= share * gain[j]
        for i in range(size):
            gain[i] *= precision

        if row + 1 == len(moves) or moves[row + 1, GAP] < 0:
            for i in range(SEASONS):
                for j in range(SEASONS):
                    ends[series, i * SEASONS + j] = covariance[i, j]
            for i in range(SEASONS, size):
                ends[series, SEASONS * SEASONS] += covariance[i, i] / 2


@loop
def fill_innovations(
    moves: np.ndarray,
    waves: np.ndarray,
    gains: np.ndarray,
    values: np.ndarray,
    innovations: np.ndarray,
    states: np.ndarray,
) -> None:
    """Each of rows × columns, less what the earlier rows predict of it.

    `states` comes as zeros, and gets each series' last state.
    """
    series, width = -1, values.shape[1]
    for row in range(len(moves)):
        move = moves[row]
        series += move[GAP] < 0
        state, innovation = states[series], innovations[row]
        for k in range(width):
            state[LEVEL, k] += move[GAP] * state[DRIFT, k] + move[CLIMB] * state[SLOPE, k]
            state[SLOPE, k] *= move[SLOPE_KEPT]
            state[WOBBLE, k] *= move[WOBBLE_KEPT]
            innovation[k] = values[row, k] - state[LEVEL, k] - state[WOBBLE, k]
        for i in range(SEASONS, len(state)):
            for k in range(width):
                innovation[k] -= waves[row, i - SEASONS] * state[i, k]
        for i in range(len(state)):
            for k in range(width):
                state[i, k] += gains[row, i] * innovation[k]


@loop
def solve_backwards(
    moves: np.ndarray, waves: np.ndarray, gains: np.ndarray, adjoint: np.ndarray, coef: np.ndarray
) -> None:
    """Turn innovations over their variances, in `coef`, into the inverse covariance times the values."""
    for row in range(len(moves) - 1, -1, -1):
        move = moves[row]
        for i in range(len(adjoint)):
            coef[row] -= gains[row, i] * adjoint[i]
        adjoint[LEVEL] += coef[row]
        adjoint[WOBBLE] += coef[row]
        for i in range(SEASONS, len(adjoint)):
            adjoint[i] += waves[row, i - SEASONS] * coef[row]
        adjoint[DRIFT] += move[GAP] * adjoint[LEVEL]
        adjoint[SLOPE] = move[SLOPE_KEPT] * adjoint[SLOPE] + move[CLIMB] * adjoint[LEVEL]
        adjoint[WOBBLE] *= move[WOBBLE_KEPT]
        if move[GAP] < 0:
            for i in range(len(adjoint)):
                adjoint[i] = 0.0
