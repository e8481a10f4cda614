"""Models as ONNX graphs, written from their kernels' formulas. Only this package imports ONNX."""
