"""The SQLite file. All SQL is here, in functions that take an open transaction."""
