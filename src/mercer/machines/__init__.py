"""scikit-learn estimators: they validate, state the problem, call a solver and hold the result."""
