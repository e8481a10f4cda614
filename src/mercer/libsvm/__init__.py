"""LIBSVM's data, model and range files, and the work behind its tools."""
