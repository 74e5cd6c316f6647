"""Built-in corpus generators and readers of public data sets. Importing this registers them."""

from languages import numerals, scan

__all__ = ["numerals", "scan"]
