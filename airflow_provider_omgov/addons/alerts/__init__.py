"""Tells people what failed, by the tier and the owners of the assets."""
