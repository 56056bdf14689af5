"""Checks the registers of column numbers that a host keeps for its datasets."""

from functools import partial
from pathlib import Path

from hetero_pipelines.storage.column_registers import (
    COPY_SUFFIX,
    REGISTER_SUFFIX,
    latest_register,
    locked,
    read_register,
    register_paths,
)
from hetero_pipelines.storage.files import DamagedFile
from hetero_pipelines.verifying.findings import Findings, Status

_MENDED = "if the other of its two files is sound, the next job writes it anew from that"


def check_registers(state: Path, findings: Findings) -> None:
    """Check both files of each register in a host's state, or in a user's state folder."""
    datasets = {
        (path.parent, path.name.removesuffix(suffix))
        for suffix in (REGISTER_SUFFIX, COPY_SUFFIX)
        for path in state.glob(f"*/*{suffix}")
    }
    for folder, dataset in sorted(datasets):
        with locked(folder):  # a running job writes one file after the other
            _check_register(register_paths(folder, dataset), findings)


def _check_register(paths: list[Path], findings: Findings) -> None:
    copies = {}
    for path in paths:
        if not path.exists():
            findings.add(path, Status.MISSING, f"{path} is lost; {_MENDED}")
        elif register := findings.read(path, partial(read_register, path), f"; or {_MENDED}"):
            copies[path] = register
    if len(copies) == len(paths):
        try:
            latest_register(copies)
        except DamagedFile as error:
            findings.add(paths[0], Status.DAMAGED, str(error))
