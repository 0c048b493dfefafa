"""Temporal action detection by Cascaded Boundary Regression."""
