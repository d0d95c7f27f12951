"""Whole data sets: variants of real images, new synthetic identities, and augmentation during training."""

from limbal.datasets.augmenting import augment
from limbal.datasets.exporting import Export, export_coco, export_strips
from limbal.datasets.folder import Summary
from limbal.datasets.generating import generate
from limbal.datasets.loading import AugmentedDataset, RandomEdit

__all__ = ["AugmentedDataset", "Export", "RandomEdit", "Summary", "augment", "export_coco", "export_strips", "generate"]
