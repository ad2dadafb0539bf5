"""The Python side of cutracer."""
