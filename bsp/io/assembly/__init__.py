"""From the batches of rows that the ranks have read to one graph."""
