"""Inputs, storage and workers: everything that touches the world outside the process."""
