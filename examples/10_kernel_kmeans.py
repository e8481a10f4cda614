"""Kernel k-means on shapes, on documents by their words, and on sequences by their substrings."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

from mercer import KernelKMeans, KernelPCA, plot
from mercer.kernels import BagOfWords, Gaussian, Linear, Spectrum

figure, ((straight, curved), (words, letters)) = plt.subplots(2, 2, figsize=(11, 8), layout="constrained")

X, _ = make_circles(200, noise=0.05, factor=0.25, random_state=0)
for ax, kernel in ((straight, Linear()), (curved, Gaussian(sigma=0.4))):
    plot.decision_boundary(KernelKMeans(2, kernel=kernel).fit(X), X, legend=False, ax=ax)
    ax.set(title=f"k-means with {kernel}", aspect="equal")

documents = [
    "bake bread with flour",
    "rain and cold wind",
    "late goal wins match",
    "flour, butter, sugar",
    "cold rain tomorrow",
    "our team wins",
    "bake with butter",
    "wind brings snow",
    "team scores goal",
    "bread needs flour",
    "snow, then rain",
    "match ends, team wins",
]
kernel = BagOfWords().normalized()
topics = KernelKMeans(3, kernel=kernel).fit_predict(documents)
plot.gram(kernel, documents, topics, ax=words)
words.set_yticks(range(len(documents)), np.array(documents)[np.argsort(topics, kind="stable")])
words.set(title="Documents, by shared words", xlabel="cluster")

# Random DNA, with one of three motifs planted twice at random places.
rng = np.random.default_rng(0)
sequences = [
    motif.join("".join(rng.choice(list("ACGT"), rng.integers(5, 25))) for _ in range(3))
    for motif in ["TATAATGC", "GGCCAATC", "CACGTGAC"] * 25
]
kernel = Spectrum(k=4).normalized()
families = KernelKMeans(3, kernel=kernel).fit_predict(sequences)
plot.embedding(KernelPCA(2, kernel=kernel).fit_transform(sequences), families, legend=False, ax=letters)
letters.set(title="Sequences, by shared 4-mers", aspect="equal")
plt.show()
