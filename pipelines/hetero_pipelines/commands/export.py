"""`hetero-boost export`: the guest joins all parties' shares into one XGBoost model.

It contacts no host. A local host's share is in the model's directory, and a host service must have
handed over its file.

A local host is one that the guest starts itself, as a child process, instead of calling a service.
"""

import json
from pathlib import Path
from typing import Any

from hetero_boost.errors import DataError, InvalidArgument, quote_first
from hetero_boost.guest.share_proof import share_proofs
from hetero_boost.model import Model
from hetero_boost.model.xgboost import XGBoostExport
from hetero_boost.share import HostShare, Share
from hetero_boost.wire.share_proof import share_digest
from hetero_pipelines.cli.arguments import ExportArguments
from hetero_pipelines.cli.console import say, warn
from hetero_pipelines.cli.options import ExportOptions
from hetero_pipelines.cli.output_paths import check_target
from hetero_pipelines.storage.files import atomic, read_record
from hetero_pipelines.storage.saving import load


def run(arguments: ExportArguments) -> dict[str, Any]:
    """Write the XGBoost model. Return its path, its features and their categories."""
    options = arguments.options
    model = load(options.model, options.model_version)
    out = options.out or options.model / "xgboost.json"
    share_files = [Path(file) for file in options.share.values()]
    check_target(out, share_files, options.model, suffixes=(".json",))

    export = XGBoostExport(model, _read_hosts_shares(model, options))
    with atomic(out) as file:
        file.write(json.dumps(export.document(), ensure_ascii=False).encode())
    say(f"Wrote version {model.version} to {out}. It holds every party's columns and thresholds.")
    if model.is_sealed:
        say("It also holds the leaves in the clear, so it is sealed no longer.")
        warn(
            "a sealed model has no gains or covers. The export's gains are 0, and its covers give "
            "each side of a split half of the rows. Scores are right, but XGBoost's importance "
            "by gain or cover means nothing, and its SHAP values assume those halves"
        )
    if model.params.offset is not None:
        warn(
            f"the export has no offset in it; give XGBoost the column {model.params.offset!r} as "
            "`base_margin` in every prediction, or it will take each row's offset to be 0"
        )
    if not export.recodes:
        warn(
            "XGBoost cannot match these categories by name; code each column's in the "
            "order of the model's attribute `categories`"
        )
    return {
        "version": model.version,
        "out": str(out),
        "features": export.names,
        "categories": export.categories,
        **({} if model.params.offset is None else {"base_margin": model.params.offset}),
    }


def _read_hosts_shares(model: Model, options: ExportOptions) -> dict[str, Share]:
    """Return the hosts' shares of a version, by host. One with no part in it may be missing."""
    unknown = sorted(options.share.keys() - {host.name for host in model.hosts})
    if unknown:
        raise InvalidArgument(f"--share: this version has no host {quote_first(unknown)}")
    proofs = share_proofs(model)
    shares = {}
    for host in model.hosts:
        file_name = Path(model.model_id, f"{host.version_id}.json")
        local_file = options.model / "hosts" / host.name / "local" / file_name
        path = Path(options.share.get(host.name) or local_file)
        if path.is_file():
            stored = read_record(path, HostShare)
            if stored.model_id != model.model_id or stored.version_id != host.version_id:
                raise DataError(f"{path} is not the share for this version, which is {file_name}")
            if share_digest(stored.share, model.rounds) != proofs[host.name].digest:
                raise DataError(
                    f"{path} is stale or is another host's: its splits are not this model's"
                )
            shares[host.name] = stored.share
        elif host.name in options.share:
            raise DataError(f"{path}: there is no such file")
        elif host in model.owners(model.rounds):
            raise DataError(
                f"host {host.name} has not handed over its share; ask it for the file "
                f"STATE/GUEST/{file_name}, and give --share {host.name}=FILE"
            )
    return shares
