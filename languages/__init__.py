"""Built-in corpus generators and readers of public data sets. Importing this registers them."""

from languages import (
    arithmetic,
    cfq,
    cogs,
    listops,
    multi30k,
    names,
    numerals,
    pcfg_set,
    scan,
    sentences,
)

__all__ = [
    "arithmetic",
    "cfq",
    "cogs",
    "listops",
    "multi30k",
    "names",
    "numerals",
    "pcfg_set",
    "scan",
    "sentences",
]
