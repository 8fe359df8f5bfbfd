"""What a file's columns are: as stated, as asked for, or as inferred from its first rows."""
