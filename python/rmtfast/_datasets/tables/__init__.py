"""Tables and text files of labels. Nothing is left out or retyped without a note.

A reader (`delimited`, `parquet`, `frame`) gives a `Table` of raw cells; `features` and `labels`
interpret one column.
"""
