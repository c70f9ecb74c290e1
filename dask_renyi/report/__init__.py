"""Results as people and their tools read them: text, HTML, tables and metrics."""
