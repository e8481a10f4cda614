"""Plain functions from a Gram matrix to a result. They know no estimator and no kernel."""
