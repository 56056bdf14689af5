"""A party's own table, from a DataFrame to checked ids, labels and columns.

The guest and each host run this on their own data, before anything crosses between them.

- `lazy_frame`: the cells as they are given, in memory or on disk.
- `ids`, `id_hints`: the rows' ids, and advice for when few of them match.
- `id_text`, `id_rounding`, `id_mixtures`: typed ids as text, and signs of ids that will not match.
- `columns`, `kinds`: which columns to train on, and whether as numbers, dates or categories.
- `dates`, `date_forms`, `calendar_words`: dates as people write them, for the table readers too.
- `table`, `categories`: those columns' values, and what is recorded of their categories.
- `unicode_form`: one form for categories that print alike.
- `labels`, `labelled`, `holdout`: the guest's labels and weights, and its validation rows.
- `time_cut`: the rows before and after a date, for validation out of time.
"""
