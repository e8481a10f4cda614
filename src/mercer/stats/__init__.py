"""Tests that need no model: whether two samples differ, and whether two variables depend on each other."""

from mercer.stats.independence import independence_test
from mercer.stats.pvalues import KernelTestResult
from mercer.stats.two_sample import two_sample_test

__all__ = ["KernelTestResult", "independence_test", "two_sample_test"]
