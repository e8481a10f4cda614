"""What a learned kernel finds in a table: which columns matter, where they change, and how sure it can be."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from mercer import SVR, KernelPCA, KernelSearchCV, LearnedKernelRegressor
from mercer.io import TableEncoder

rng, n = np.random.default_rng(0), 600
table = pd.DataFrame({"age": rng.uniform(18, 80, n), "plan": rng.choice(["basic", "plus", "family"], n)})
table = table.assign(**{name: rng.normal(size=n) for name in ("height", "tenure", "visits", "distance", "rating")})
noise = rng.normal(size=n) * (0.15 + (table.age - 18) / 100)
spend = 3.0 * table.age.between(35, 60) + 2 * (table.plan == "family") + 0.7 * table.visits + noise

learned = LearnedKernelRegressor().fit(table, spend)
tuned = make_pipeline(TableEncoder(), KernelSearchCV(SVR())).fit(table, spend)
print(learned.kernel_)

figure, (columns, curve, space) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained", width_ratios=[2, 4, 3])
order = np.argsort(learned.feature_importances_)
columns.barh(table.columns[order], learned.feature_importances_[order])
columns.set(title="Which columns matter", xlabel="share")

grid = pd.DataFrame({"age": np.linspace(18, 80, 200), "plan": "basic"}).reindex(columns=table.columns, fill_value=0.0)
mean, std = learned.predict(grid, return_std=True)
curve.fill_between(grid.age, mean - 1.96 * std, mean + 1.96 * std, alpha=0.2, label="95% of new rows")
curve.plot(grid.age, mean, label="learned kernel")
curve.plot(grid.age, tuned.predict(grid), label="one tuned width")
curve.plot(grid.age, 3.0 * grid.age.between(35, 60), "k:", label="truth")
curve.set(title="Where they change", xlabel="age", ylabel="spend")
curve.legend()

dots = space.scatter(*KernelPCA(2, kernel=learned.kernel_).fit_transform(table).T, c=table.age, s=10)
space.set(title="Kernel PCA with the learned kernel", xticks=[], yticks=[])
figure.colorbar(dots, label="age")
plt.show()
