"""What `--format` takes. Imports nothing heavy."""

TABLES = ("edgelist", "csv", "tsv", "parquet", "mtx", "dimacs", "pace", "metis", "adjacency")
WHOLE = ("graphml", "gradoop", "json", "gdl", "tlf")  # see whole.py
FORMATS = (*TABLES, *WHOLE)
