"""Kernels: parameters and a formula. Any of them works in any machine."""

from mercer.kernels.base import Kernel
from mercer.kernels.distance import DistanceKernel, Gaussian
from mercer.kernels.dot import DotKernel, Linear, Polynomial, Sigmoid

__all__ = ["DistanceKernel", "DotKernel", "Gaussian", "Kernel", "Linear", "Polynomial", "Sigmoid"]
