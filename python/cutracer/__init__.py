"""The Python side of cutracer."""

from cutracer._region import region

__all__ = ["region"]
