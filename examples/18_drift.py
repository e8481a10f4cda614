"""`mercer compare` on two months of made-up customers, of whom the second has a new group of young ones."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

rng, n = np.random.default_rng(0), 1500


def month(share_of_students):
    student = rng.random(n) < share_of_students
    age = np.where(student, rng.normal(21, 2, n), rng.normal(45, 11, n))
    spend = np.where(student, rng.normal(85, 8, n), age + rng.normal(0, 12, n))
    return pd.DataFrame({"age": age, "spend": spend, "visits": rng.poisson(4, n), "plan": rng.choice(["a", "b"], n)})


months = {"old": month(0), "new": month(0.1)}
with tempfile.TemporaryDirectory() as folder:
    paths = [Path(folder, f"{name}.csv") for name in months]
    for path, table in zip(paths, months.values(), strict=True):
        table.round(1).to_csv(path, index=False)
    found = json.loads(subprocess.check_output([sys.executable, "-m", "mercer.cli", "compare", *paths, "--json"]))

figure, (shifts, rows) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained", width_ratios=(2, 3))
columns = pd.DataFrame(found["columns"])[::-1]
bars = shifts.barh(columns["name"], columns["shift"], color=np.where(columns["differs"], "C3", "0.7"))
shifts.bar_label(bars, [f"p = {pvalue:.3f}" for pvalue in columns["pvalue"]], padding=3)
shifts.set(title="Which columns differ", xlabel="shift", xlim=(0, 1.4 * columns["shift"].max()))

for name, table in months.items():
    rows.scatter(table["age"], table["spend"], s=6, alpha=0.5, label=name)
typical = pd.DataFrame(row["values"] for row in found["typical_rows"]["new"])
rows.scatter(typical["age"], typical["spend"], s=60, facecolor="none", edgecolor="black", label="typical of new")
rows.set(title="Which rows show it", xlabel="age", ylabel="spend")
rows.legend()
plt.show()
