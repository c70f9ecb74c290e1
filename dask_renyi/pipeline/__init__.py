"""The stages of a run. Each task reads from storage, writes what it alone owns, and can rerun."""
