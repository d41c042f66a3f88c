"""Tables and text files of labels. Nothing is left out or retyped without a note.

A reader (`delimited`, `parquet`) gives a `Table` of raw cells; `columns` and `labels` interpret
one column; `samples` chooses the columns and checks the whole.
"""

from .label_lines import read_label_lines
from .samples import read_table, table_labels, table_samples
from .text import read_text

__all__ = ["read_label_lines", "read_table", "read_text", "table_labels", "table_samples"]
