"""Scoring scripts import the simulator under this name."""

from problem import *  # noqa: F403
