"""Judging single rows: cues, their tail probabilities among the reference rows, and flags."""
