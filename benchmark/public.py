"""Public data sets, read from the folder that `MERCER_DATA` names. None is part of the project.

libsvm/dna.scale, satimage.scale.gz and their .t files    Statlog, as the LIBSVM data collection has them
libsvm/a9a.gz, a9a.t.gz                                   UCI Adult (Becker and Kohavi), binarised by Platt
libsvm/w8a.gz                                             Platt
libsvm/cod-rna.gz, standardised                           Uzilov, Keegan and Mathews
tables/letter.csv.gz, shuttle.csv.gz                      Slate; Statlog. From the R package mlbench
tables/diamonds.csv.gz                                    Wickham. From the R package ggplot2
arena/                                                    TabArena's tables. Its sources.csv names their authors
tables/ames, concrete, hpc, telco (.csv.gz)               De Cock; Yeh; Kuhn and Johnson; IBM. From R's modeldata
tables/abalone.data, adult.data.gz                        Nash and others; Becker and Kohavi. UCI
tables/spambase.csv.gz                                    Hopkins, Reeber, Forman and Suermondt. UCI
tables/housing.csv                                        Pace and Barry, as Géron has it
graphs/MUTAG_*.txt                                        Debnath and others, as Kriege and Mutzel have it
text/SMSSpamCollection                                    Almeida and Gómez Hidalgo

Fashion-MNIST (Xiao, Rasul and Vollgraf) is read from Debian's package, or from fashion-mnist/ in that folder.
"""

import gzip
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits, load_svmlight_file, load_svmlight_files
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from benchmark.case import MissingError, Settings
from benchmark.data import Data, Loader

_DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


def locate(name: str) -> Path:
    folder = os.environ.get("MERCER_DATA")
    if not folder or not Path(folder, name).exists():
        raise MissingError(f"needs {name} in the folder that MERCER_DATA names")
    return Path(folder, name)


def loader(read: Callable[[], Data], rows: int | None = None) -> Loader:
    """Load the first `rows` training rows, or all of them."""

    def load(settings: Settings) -> Data:
        data = read()
        if rows:
            data = replace(data, X=data.X[:rows], y=data.y[:rows])
        return data.sample(settings.rows(len(data.y)), settings.rows(len(data.y_test)))

    return load


def dna() -> Data:
    return _libsvm_files("dna.scale", "dna.scale.t").transformed(lambda X: X.toarray())


def satimage() -> Data:
    return _libsvm_files("satimage.scale.gz", "satimage.scale.t.gz").transformed(lambda X: X.toarray())


def a9a() -> Data:
    return _libsvm_files("a9a.gz", "a9a.t.gz").transformed(_with_int32_indices)


def w8a() -> Data:
    X, y = load_svmlight_file(locate("libsvm/w8a.gz"))
    return Data.cut(*_shuffled(X, y), 30_000).transformed(_with_int32_indices)


def digits() -> Data:
    """Alpaydin and Kaynak's, which scikit-learn ships."""
    X, y = load_digits(return_X_y=True)
    return Data.cut(*_shuffled(X / 16, y), 1400)


def table(name: str, target: str | None = None) -> Data:
    """As people prepare a table: standardised numbers, and 0 or 1 for each level. A fifth is held out."""
    import pandas as pd

    frame = pd.read_csv(locate(f"tables/{name}"))
    numbers = frame.select_dtypes("number")
    frame[numbers.columns] = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    y = frame.pop(target or frame.columns[-1])
    y = y.to_numpy() if y.name in numbers else pd.factorize(y, sort=True)[0]
    return Data.cut(*_shuffled(pd.get_dummies(frame).to_numpy(float), y), 4 * len(y) // 5)


def cod_rna() -> Data:
    X, y = load_svmlight_file(locate("libsvm/cod-rna.gz"))
    return Data.cut(*_shuffled(X.toarray(), y), 50_000)


def letter() -> Data:
    return _statlog("letter", "lettr", 15_000)


def shuttle() -> Data:
    return _statlog("shuttle", "Class", 43_500)


def diamonds() -> Data:
    """The target is the centred logarithm of the price."""
    import pandas as pd

    table = pd.read_csv(locate("tables/diamonds.csv.gz"))
    log_price = np.log(table["price"].to_numpy())
    X = pd.get_dummies(table.drop(columns="price")).to_numpy(float)
    return _scaled(Data.cut(*_shuffled(X, log_price - log_price.mean()), 43_000), StandardScaler())


def sms() -> Data:
    """Tf-idf of the 2 to 4 characters within words."""
    messages = [line.partition("\t") for line in locate("text/SMSSpamCollection").read_text("utf-8").splitlines()]
    X = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4)).fit_transform(text for _, _, text in messages)
    is_spam = np.array([label == "spam" for label, _, _ in messages], dtype=int)
    return Data.cut(_with_int32_indices(X.sorted_indices()), is_spam, 4500)


def fashion_classes(*classes: int) -> Data:
    (X, y), (X_test, y_test) = _fashion("train"), _fashion("t10k")
    kept, kept_test = np.flatnonzero(np.isin(y, classes))[:12_000], np.isin(y_test, classes)
    return Data(X[kept] / 255, y[kept], X_test[kept_test] / 255, y_test[kept_test])


def fashion_shirts() -> Data:
    """T-shirts against shirts, the hardest pair of classes."""
    return fashion_classes(0, 6)


def fashion_quarter() -> Data:
    (X, y), (X_test, y_test) = _fashion("train"), _fashion("t10k")
    return Data(X[:15_000] / 255, y[:15_000], X_test[:5000] / 255, y_test[:5000])


def fashion_standardised() -> Data:
    pixels = Data(*_fashion("train"), *_fashion("t10k")).transformed(lambda X: X.astype(float))
    return _scaled(pixels, StandardScaler(copy=False))


def _fashion(part: str) -> tuple[np.ndarray, np.ndarray]:
    try:
        folder = _DEBIAN_FASHION if _DEBIAN_FASHION.exists() else locate("fashion-mnist")
    except MissingError as error:
        raise MissingError(f"{error}, or `apt-get install dataset-fashion-mnist`") from None
    images = gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    # The offsets pass over the IDX headers.
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28 * 28), np.frombuffer(labels, np.uint8, offset=8)


def _libsvm_files(*names: str) -> Data:
    return Data(*load_svmlight_files([locate(f"libsvm/{name}") for name in names]))


def _statlog(name: str, target: str, training_rows: int) -> Data:
    import pandas as pd

    table = pd.read_csv(locate(f"tables/{name}.csv.gz"))
    _, y = np.unique(table[target], return_inverse=True)
    X = np.ascontiguousarray(table.drop(columns=target), dtype=float)
    return _scaled(Data.cut(X, y, training_rows), MinMaxScaler((-1, 1)))


def _scaled(data: Data, scaler: Any) -> Data:
    return data.transformed(scaler.fit(data.X).transform)


def _shuffled(X: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
    order = np.random.default_rng(0).permutation(len(y))
    return X[order] if sparse.issparse(X) else np.ascontiguousarray(X[order]), y[order]


def _with_int32_indices(X: Any) -> sparse.csr_matrix:
    """scikit-learn's SVMs take no others."""
    return sparse.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), shape=X.shape)


def mutag() -> tuple[list[Any], np.ndarray]:
    """The molecules as NetworkX's graphs, with a "label" for each atom and a "bond" for each edge; and the classes."""
    parts = "graph_indicator", "node_labels", "A", "edge_labels", "graph_labels"
    owners, atoms, edges, bonds, classes = (
        np.loadtxt(locate(f"graphs/MUTAG_{part}.txt"), int, delimiter=",").tolist() for part in parts
    )
    import networkx

    graphs = [networkx.Graph() for _ in classes]
    for node, (owner, atom) in enumerate(zip(owners, atoms, strict=True), 1):
        graphs[owner - 1].add_node(node, label=atom)
    for (tail, head), bond in zip(edges, bonds, strict=True):
        graphs[owners[tail - 1] - 1].add_edge(tail, head, bond=bond)
    return graphs, np.array(classes)
