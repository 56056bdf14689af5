"""Which format a table is in, by its first bytes. The guest and each host run it on their own.

A file's name is often no guide: Spark's and Hive's parts may have no extension at all.
"""

import re
import zipfile
from pathlib import Path
from typing import Literal

from hetero_pipelines.tables.errors import unreadable

Format = Literal["parquet", "workbook", "delimited", "delimited parts"]

_START_BYTES = 64
_PARQUET_START = b"PAR1\x15"  # the magic number, and the first byte of a page's header
_PARQUET_SUFFIXES = (".parquet", ".pq")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_REFUSED_SUFFIXES = (".xls", ".ods", ".zip", ".bz2", ".xz", ".zst")
_SAVE = "save it as CSV, xlsx or Parquet"
_UNPACK = "unpack it, and give the table that is inside"


def _with_pandas(call: str) -> str:
    return f"{_SAVE}, as Python does with pandas.{call}.to_parquet('table.parquet')"


# The formats that are not read: how each starts, what it is, and how to get a table from it.
_FOREIGN = [
    (
        rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00",
        "a Stata file",
        _with_pandas("read_stata(FILE)"),
    ),
    (
        rb"\x00{12}\xc2\xea\x81\x60",
        "a SAS file",
        _with_pandas("read_sas(FILE, format='sas7bdat', encoding='infer')"),
    ),
    (
        rb"HEADER RECORD\*{7}LIB",
        "a SAS transport file",
        _with_pandas("read_sas(FILE, format='xport', encoding='latin-1')"),
    ),
    (rb"\$FL[23]@", "an SPSS file", f"{_SAVE}, as SPSS does with SAVE TRANSLATE /TYPE=CSV"),
    (
        rb"ORC[\x00-\x08\x0e-\x1f]|ORC[\n\r].?[\x00-\x08]",
        "an ORC file",
        _with_pandas("read_orc(FILE)"),
    ),
    (rb"Obj\x01", "an Avro file", f"{_SAVE}, with the program that wrote it or with fastavro"),
    (rb"ARROW1\x00|FEA1\x00", "a Feather or Arrow file", _with_pandas("read_feather(FILE)")),
    (
        rb"\xff{4}..\x00\x00",
        "an Arrow stream",
        f"{_SAVE}; Python reads it with pyarrow.ipc.open_stream(FILE).read_pandas()",
    ),
    (
        rb"SQLite format 3\x00",
        "a SQLite database",
        "export a table with: sqlite3 -header -csv FILE 'SELECT * FROM name' > table.csv. "
        "A .toml file in place of the table can also have a query, with the url sqlite:///FILE",
    ),
    (rb"(\xef\xbb\xbf)?\s*\[\s*\{", "JSON", _with_pandas("read_json(FILE, dtype=False)")),
    (
        rb'(\xef\xbb\xbf)?\s*\{\s*"[^"]*("\s*:|$)',
        "JSON",
        _with_pandas("read_json(FILE, dtype=False, lines=True)")
        + "; leave out lines=True unless each line is a row",
    ),
    (rb"RD[AX][23]\n|X\n\x00\x00\x00[\x02\x03]", "an R file", f"{_SAVE}, as R's write.csv does"),
    (rb"\x80[\x02-\x05]", "a Python pickle", f"{_SAVE} with the program that wrote it"),
    (rb"\x89HDF\r\n", "an HDF5 file", f"{_SAVE} with the program that wrote it"),
    (rb"\xd0\xcf\x11\xe0", "an old Excel file, or has a password", f"open it, and {_SAVE}"),
    (rb"PK\x03\x04", "a zip archive", _UNPACK),
    (rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|\x04\x22\x4d\x18", "compressed", _UNPACK),
]


def format_of(path: Path) -> Format:
    """Return how a file or folder is read. Raises DataError, with advice, if it cannot be."""
    if path.is_dir():
        parts = parts_of(path)
        if not parts or any(map(_is_parquet_file, parts)):
            return "parquet"
        return "delimited parts"
    suffix = path.suffix.lower()
    start = first_bytes(path)
    if start.startswith(_PARQUET_START):
        return "parquet"
    if suffix in _WORKBOOK_SUFFIXES:
        return "workbook"
    if suffix in _REFUSED_SUFFIXES:
        advice = _SAVE if suffix in (".xls", ".ods") else f"{_UNPACK}, or {_SAVE}"
        raise unreadable(f"{suffix} files are not read; {advice}")
    if start.startswith(b"PK\x03\x04") and _has_workbook(path):
        raise unreadable("it is an Excel workbook; give it a name that ends in .xlsx")
    refuse_foreign(start)
    return "parquet" if suffix in _PARQUET_SUFFIXES else "delimited"


def refuse_foreign(start: bytes) -> None:
    """Raise DataError, with advice, if a file with this start is in a format that is not read."""
    if start.startswith(_PARQUET_START):  # which is read, unless it comes out of gzip
        raise unreadable(f"it is a Parquet file that has been compressed again; {_UNPACK}")
    for signature, name, advice in _FOREIGN:
        if re.match(signature, start[:_START_BYTES], re.DOTALL):
            raise unreadable(f"it is {name}, which is not read; {advice}")


def parts_of(folder: Path) -> list[Path]:
    """Return the files that hold a folder's table, in order of name.

    As in Spark, a name that starts with _ or a point is no part: _SUCCESS, or a .crc file.
    """
    return [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        and file.suffix != ".crc"
        and not any(name.startswith(("_", ".")) for name in file.relative_to(folder).parts)
    ]


def first_bytes(path: Path) -> bytes:
    """Return enough of a file's start to tell its format."""
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def _is_parquet_file(path: Path) -> bool:
    return path.suffix.lower() in _PARQUET_SUFFIXES or first_bytes(path).startswith(_PARQUET_START)


def _has_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except zipfile.BadZipFile:
        return False
