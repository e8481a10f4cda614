"""Explicit feature maps, as scikit-learn transformers."""

from mercer.features.exact import ExactFeatures, feature_weights
from mercer.features.fourier import RandomFourierFeatures
from mercer.features.landmarks import Landmarks
from mercer.features.taylor import TaylorFeatures

__all__ = ["ExactFeatures", "Landmarks", "RandomFourierFeatures", "TaylorFeatures", "feature_weights"]
