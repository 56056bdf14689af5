"""Tables in and scores out: a party's files and queries, read into frames.

The guest and each host read their own tables with this. Only the guest writes scores.

- `reader`: the way in. `settings` says how a table is read, and `limits` how large it may be.
- `delimited`, `workbook`, `parquet`, `sql`: one source each. `header` finds the row of names.
- `formats` tells which it is. `parts` joins a folder of CSV files. `escapes` respells quotes.
- `host_dates`: a host's dates, read for each model. `hetero_boost.data.dates` reads any party's.
- `held_file`: one state of a Parquet file. `sql_cells`, `passwords`: what a query gives and tells.
- `query_settings`, `guest_query`: the guest's file that holds a query, and its result.
- `missing`, `spelling`, `numbers`, `id_spelling`: cells as people write them, made plain.
- `writer`: the file of scores.

pyarrow has no type annotations, so its tables, columns and types are all `Any` here. An argument
named `text` is an Arrow column of text. Arrow's regular expressions (RE2) have no verbose mode, so
the long ones are built from named parts.
"""
