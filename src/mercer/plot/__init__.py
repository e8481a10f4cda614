"""Pictures of kernels and machines. Each function draws on `ax`, or on a new figure, and returns those axes."""

from mercer.plot.boundaries import decision_boundary
from mercer.plot.contours import isolines
from mercer.plot.coordinates import embedding
from mercer.plot.curves import regression
from mercer.plot.matrices import gram, spectrum
from mercer.plot.scores import search

__all__ = ["decision_boundary", "embedding", "gram", "isolines", "regression", "search", "spectrum"]
