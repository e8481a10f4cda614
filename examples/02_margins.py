"""The hard margin, then the soft margin as C falls, with support vectors and slacks."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs

from mercer import SVC, plot

X, y = make_blobs(40, centers=[(-1.5, -1), (1.5, 1)], cluster_std=0.7, random_state=3)
# Two strays, after which no line parts the classes.
X_mixed, y_mixed = np.vstack([X, [(1.5, 0), (-0.4, 0.9)]]), np.append(y, [0, 1])

figure, axes = plt.subplots(1, 3, figsize=(12, 3.8), sharey=True, layout="constrained")
cases = [(np.inf, X, y), (10, X_mixed, y_mixed), (0.05, X_mixed, y_mixed)]
for ax, (C, rows, labels) in zip(axes, cases, strict=True):
    model = SVC(kernel="linear", C=C).fit(rows, labels)
    plot.decision_boundary(model, rows, labels, limits=(-3.6, 3.6, -3.2, 3.2), legend=ax is axes[-1], ax=ax)

    # A slack ξ is a walk of ξ / ‖w‖ along w, from the point to its own margin.
    w = model.coef_[0]
    walks = (np.sign(model.dual_coef_[0]) * model.slack_[0])[:, None] * w / (w @ w)
    ends = np.stack([model.support_vectors_, model.support_vectors_ + walks])
    ax.plot(ends[..., 0], ends[..., 1], color="#d55e00", linewidth=1)

    name = "Hard margin" if np.isinf(C) else f"Two strays added, C = {C}"
    figures = f"margin {model.margin_:.2f}, {len(model.support_)} support vectors, Σξ = {model.slack_.sum():.1f}"
    ax.set(title=f"{name}\n{figures}", aspect="equal")
    ax.title.set_size("medium")
    ax.label_outer()
plt.show()
