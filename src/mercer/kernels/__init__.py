"""Kernels: parameters and a formula. Any of them works in any machine."""

from mercer.kernels.base import Kernel
from mercer.kernels.bspline import BSpline
from mercer.kernels.chi_squared import AdditiveChiSquared, ChiSquared
from mercer.kernels.constant import Constant
from mercer.kernels.diagnostics import check_kernel, operator_spectrum
from mercer.kernels.distance import DistanceKernel, Gaussian
from mercer.kernels.dot import Cosine, DotKernel, Linear, Polynomial, Sigmoid
from mercer.kernels.functions import DotProduct, FeatureMap, Pairwise, Radial, Stationary
from mercer.kernels.laplacian import Laplacian
from mercer.kernels.mismatch import Mismatch
from mercer.kernels.parsing import parse
from mercer.kernels.periodic import Periodic
from mercer.kernels.radial import Exponential, Matern, RationalQuadratic
from mercer.kernels.strings import BagOfWords, Spectrum, WeightedDegree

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
    "Sigmoid",
    "Spectrum",
    "Stationary",
    "WeightedDegree",
    "check_kernel",
    "operator_spectrum",
    "parse",
]
