"""Segment photos, cells and volumes into objects, with no classes. See docs/segmentation.md."""

from .modality import Segmenter, SegmenterSettings
from .reading.scans import Scan
from .result import Segmentation

__all__ = ["Scan", "Segmentation", "Segmenter", "SegmenterSettings"]
