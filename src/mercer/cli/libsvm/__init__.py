"""Stand-ins for LIBSVM's svm-train, svm-predict and svm-scale, with their flags, files and printed lines."""
