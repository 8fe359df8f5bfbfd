"""Reading and writing graphs and tables, each rank its own share."""
