"""The study's reducers and clusterers as scikit-learn estimators that run on any backend."""

from .clustering import GaussianMixture, KMeans
from .reducing import ICA, PCA, RandomProjection, TreeSelection

__all__ = ["ICA", "PCA", "GaussianMixture", "KMeans", "RandomProjection", "TreeSelection"]
