"""Tables as people save them."""

from mercer.tables.reading import read_table

__all__ = ["read_table"]
