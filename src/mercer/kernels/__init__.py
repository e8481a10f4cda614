"""Kernels: parameters and a formula. Any of them works in any machine."""

from mercer.kernels.algebra import columns, composites, normalized, wrappers  # noqa: F401 (the operators' classes)
from mercer.kernels.algebra.constant import Constant
from mercer.kernels.base import Kernel
from mercer.kernels.diagnostics import check_kernel, operator_spectrum
from mercer.kernels.discrete.alignment import GlobalAlignment
from mercer.kernels.discrete.graphs import ShortestPath, WeisfeilerLehman
from mercer.kernels.discrete.mismatch import Mismatch
from mercer.kernels.discrete.strings import BagOfWords, Spectrum, WeightedDegree
from mercer.kernels.parsing import parse
from mercer.kernels.table import additive, encoded, in_days, ramped, rules, same_level  # noqa: F401 (for model files)
from mercer.kernels.user.functions import DotProduct, FeatureMap, Radial
from mercer.kernels.user.pairwise import Pairwise
from mercer.kernels.user.stationary import Stationary
from mercer.kernels.vector import radial_periodic, traced  # noqa: F401 (model files find them)
from mercer.kernels.vector.bspline import BSpline
from mercer.kernels.vector.chi_squared import AdditiveChiSquared, ChiSquared
from mercer.kernels.vector.distance import DistanceKernel, Gaussian
from mercer.kernels.vector.dot import Cosine, DotKernel, Linear, Polynomial, Sigmoid
from mercer.kernels.vector.laplacian import Laplacian
from mercer.kernels.vector.matern import Matern
from mercer.kernels.vector.periodic import Periodic
from mercer.kernels.vector.radial import Exponential, RationalQuadratic
from mercer.kernels.vector.tanimoto import Tanimoto

__all__ = [
    "AdditiveChiSquared",
    "BSpline",
    "BagOfWords",
    "ChiSquared",
    "Constant",
    "Cosine",
    "DistanceKernel",
    "DotKernel",
    "DotProduct",
    "Exponential",
    "FeatureMap",
    "Gaussian",
    "GlobalAlignment",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
    "Mismatch",
    "Pairwise",
    "Periodic",
    "Polynomial",
    "Radial",
    "RationalQuadratic",
    "ShortestPath",
    "Sigmoid",
    "Spectrum",
    "Stationary",
    "Tanimoto",
    "WeightedDegree",
    "WeisfeilerLehman",
    "check_kernel",
    "operator_spectrum",
    "parse",
]
