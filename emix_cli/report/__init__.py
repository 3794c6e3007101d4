"""Statistics, tables, figures and documents, from summaries read as plain data."""
