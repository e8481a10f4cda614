"""A module for each file format, with ``recognises(file) -> bool`` and ``read(file) -> Source``."""

from mercer.tables.formats import arff, csv, libsvm, parquet, sequences, workbook

# By the name that --format takes. They are asked in this order, and CSV takes whatever text is left.
FORMATS = {
    "fasta": sequences,
    "fastq": sequences,
    "parquet": parquet,
    "xlsx": workbook,
    "arff": arff,
    "libsvm": libsvm,
    "csv": csv,
}
