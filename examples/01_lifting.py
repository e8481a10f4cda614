"""A quadratic feature map lifts two classes until a plane parts them."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

from mercer import SVC, plot
from mercer.features import ExactFeatures
from mercer.kernels import Linear, Polynomial

X, inner = make_circles(120, noise=0.07, factor=0.45, random_state=0)
y = np.where(inner, "inner", "outer")

# φ(x) = (x₁², √2 x₁x₂, x₂²), and ⟨φ(x), φ(z)⟩ = ⟨x, z⟩².
kernel = Polynomial(degree=2)
lifted = ExactFeatures(kernel).fit_transform(X)
plane = SVC(kernel=Linear(), C=np.inf).fit(lifted, y)
curve = SVC(kernel=kernel, C=np.inf).fit(X, y)
assert np.allclose(plane.decision_function(lifted), curve.decision_function(X), atol=0.01)

figure = plt.figure(figsize=(11.5, 4.4), layout="constrained")
left, right = figure.add_subplot(121, projection="3d"), figure.add_subplot(122, aspect="equal")

plot.embedding(lifted[:, [0, 2, 1]], y, view="3d", legend=False, ax=left)
w, b = plane.coef_[0], plane.intercept_[0]
share, height = np.meshgrid([-0.2, 1.2], [-0.8, 0.8])
level = -b - w[1] * height
corners = share * level / w[0], (1 - share) * level / w[2], height
left.plot_surface(*corners, color="0.7", edgecolor="k", alpha=0.3)
left.set_box_aspect(None, zoom=1)
left.view_init(elev=14, azim=-60)
left.set(xlabel="x₁²", ylabel="x₂²", zlabel="√2 x₁x₂")
left.set_title("Among three features, a plane parts the rings")

plot.decision_boundary(curve, X, y, ax=right)
right.set_title("The same plane, found by the kernel ⟨x, z⟩²")
plt.show()
