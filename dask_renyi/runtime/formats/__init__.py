"""Readers of embedding files. Each gives a file's arrays by name, and reads rows on demand."""
