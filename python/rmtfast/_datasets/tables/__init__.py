"""Tables and text files of labels. Nothing is left out or retyped without a note.

Every reader (`delimited`, `arff`, `parquet`, `frame`) gives `Table`s of `Column`s: one for the
whole source, or one for each batch. `features`, `words` and `labels` interpret one column.
"""
