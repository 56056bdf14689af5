"""`hetero-boost versions`: the guest lists, promotes, rolls back or prunes a model's versions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.guest import admin
from hetero_boost.model import Model
from hetero_boost.model.description import describe_metrics, final_metrics
from hetero_boost.params import ConnectionSettings
from hetero_pipelines.cli.arguments import VersionsArguments
from hetero_pipelines.cli.console import say, tabulate, warn
from hetero_pipelines.cli.hosts import hosts_without_model
from hetero_pipelines.cli.options import HostOptions, VersionsOptions
from hetero_pipelines.connecting.connect import is_service
from hetero_pipelines.storage.files import DamagedFile
from hetero_pipelines.storage.models import ModelStore
from hetero_pipelines.storage.shares import FingerprintKey, ShareStore
from hetero_transfer.errors import PeerFailure

_PATIENCE_SECONDS = 60  # for a host to delete its shares
_COLUMNS = ["", "version", "parent", "rounds", "rows", "metrics"]  # the first marks the current one


def run(arguments: VersionsArguments) -> dict[str, Any]:
    """Make the changes that were asked for, and then print and return the versions."""
    options = arguments.options
    store = ModelStore(options.model)
    if not store.versions():
        store.load()  # says that there is no model, before the lock would make its directory
    prunes = options.prune or options.keep
    if options.promote or options.rollback or prunes:
        with store.writing():
            if options.promote:
                store.load(options.promote)  # a damaged one must not become current
                store.promote(options.promote)
            if options.rollback:
                store.roll_back()
            if prunes:
                _prune(store, options, arguments.hosts)

    try:
        current = store.current()
    except DamagedFile as error:  # the user needs the list, to choose a version from it
        warn(str(error))
        current = None
    versions = _list_versions(store, current)
    has_verdicts = any("promotion" in version for version in versions)
    columns = [*_COLUMNS, "promotion"] if has_verdicts else _COLUMNS
    print(tabulate([_as_table_row(version) for version in versions], columns))
    for version in versions:
        if "damaged" in version:
            warn(version["damaged"])
    return {"current": current, "versions": versions}


def _read_each(
    numbers: Iterable[int], read: Callable[[int], Model]
) -> tuple[dict[int, Model], dict[int, str]]:
    """Return, by number, the versions that can be read, and what is wrong with the others."""
    whole = {}
    damaged = {}
    for number in numbers:
        try:
            whole[number] = read(number)
        except DataError as error:
            damaged[number] = str(error)
    return whole, damaged


def _list_versions(store: ModelStore, current: int | None) -> list[dict[str, Any]]:
    """Describe each version, the oldest first. One that cannot be read has the key `damaged`."""
    number_of_id: dict[str | None, int] = {}
    versions = []
    for number in sorted([*store.versions(), *store.lost_versions()]):
        version: dict[str, Any] = {"version": number, "current": number == current}
        try:
            model = store.load(number)
        except DataError as error:
            version |= {"parent": None, "rounds": None, "rows": None, "metrics": {}}
            version["damaged"] = str(error)
        else:
            number_of_id[model.version_id] = number
            version |= {
                "parent": model.summary.get("parent") or number_of_id.get(model.parent_id),
                "rounds": model.rounds,
                "rows": model.summary.get("rows"),
                "metrics": final_metrics(model.summary),
            }
            if "promotion" in model.summary:
                version["promotion"] = model.summary["promotion"]
        versions.append(version)
    return versions


def _as_table_row(version: dict[str, Any]) -> dict[str, Any]:
    """Return a version's cells. Its metrics are those of validation, or else of training."""
    metrics = "damaged" if "damaged" in version else ""
    if version["metrics"]:
        table = list(version["metrics"])[-1]
        metrics = f"{table}: {describe_metrics(version['metrics'][table])}"
    verdict = ""
    if "promotion" in version:
        promotion = version["promotion"]
        verdict = "accepted" if promotion["accepted"] else f"rejected: {promotion['reason']}"
    mark = "*" if version["current"] else ""
    return version | {"": mark, "metrics": metrics, "promotion": verdict}


def _versions_to_prune(options: VersionsOptions, whole: list[int], store: ModelStore) -> set[int]:
    """Return the versions that `--prune` names, and those that `--keep` does not keep.

    Only `whole` versions count towards `--keep`, so that damaged ones do not push them out.
    """
    current = store.current()
    chosen = set(options.prune)
    if options.keep and len(whole) >= options.keep:
        numbers = [*store.versions(), *store.lost_versions()]
        chosen |= {number for number in numbers if number < whole[-options.keep]} - {current}
    return chosen


def _prune(store: ModelStore, options: VersionsOptions, hosts: HostOptions) -> None:
    """Delete versions at the guest, and their shares at every host.

    The guest takes the versions out of use first, and forgets them only when every host has deleted
    its shares. So if a host is down, the next pruning finishes this one too.
    """
    whole, damaged = _read_each([*store.versions(), *store.lost_versions()], store.load)
    chosen = _versions_to_prune(options, list(whole), store)
    going, damaged_going = _read_each(store.files.awaiting_hosts(), store.files.read_pruned)
    going |= {number: model for number, model in whole.items() if number in chosen}
    damaged_going |= {number: why for number, why in damaged.items() if number in chosen}

    in_use = [model for number, model in whole.items() if number not in chosen]
    # What stays but cannot be read, with the number below which its ancestors are.
    unreadable = {f"version {number}": number for number in damaged if number not in chosen}
    try:
        checkpoint = store.checkpoint()
    except DataError as error:
        warn(f"{error}, or start its job over")
        unreadable["the checkpoint"] = max(going, default=0) + 1
    else:
        if checkpoint is not None:
            in_use.append(checkpoint.model)
    ancestors_below = max(unreadable.values(), default=0)
    ancestors = [model for number, model in going.items() if number < ancestors_below]
    deletable = _shares_of(going.values()) - _shares_of(in_use)
    held_back = deletable & _shares_that_may_be_inherited(ancestors)
    unused: dict[str, list[str]] = {}
    for name, version_id in sorted(deletable - held_back):
        unused.setdefault(name, []).append(version_id)

    services = {name: source for name, source in hosts.host.items() if is_service(source)}
    local_hosts = sorted(unused.keys() - services.keys())
    for name in local_hosts:
        if not (store.folder / "hosts" / name).is_dir():
            raise InvalidArgument(
                f"host {name} has shares to prune; give --host {name}=grpcs://..."
            )

    store.prune(chosen)
    if unused:
        model_id = next(iter(going.values())).model_id
        for name in local_hosts:
            shares = ShareStore(FingerprintKey(store.folder / "hosts" / name), "local")
            for version_id in unused[name]:
                shares.delete(model_id, version_id)
        concerned = {name: services[name] for name in unused if name in services}
        if concerned:
            _prune_at_services(hosts.model_copy(update={"host": concerned}), model_id, unused)
    waiting = sorted(number for number, model in going.items() if _shares_of([model]) & held_back)
    store.files.forget_pruned(but=waiting)

    say(f"Versions pruned at all parties: {len(going) - len(waiting)}.")
    for number in sorted(damaged_going):
        warn(
            f"version {number} was damaged or lost, and is pruned at the guest only. Any host "
            "keeps its share of it, since only that file said which share it is"
        )
    if waiting:
        warn(
            f"hosts keep shares of the pruned versions {waiting}, since what is damaged may need "
            f"them: {', '.join(unreadable)}. Restore or remove that, and repeat the command"
        )


def _shares_of(versions: Iterable[Model]) -> set[tuple[str, str]]:
    """Return the hosts' shares that these versions name, each as its host's name and its id.

    A host that took no part in a version has one share for that version and for its parent.
    """
    return {(host.name, host.version_id) for model in versions for host in model.hosts}


def _shares_that_may_be_inherited(versions: Iterable[Model]) -> set[tuple[str, str]]:
    """Return those of the versions' shares that a later version may name too.

    A host that owns a split takes part in every warm start, and gets a new share. Others need not.
    """
    shares = set()
    for model in versions:
        owners = model.owners(model.rounds)
        shares |= {(host.name, host.version_id) for host in model.hosts if host not in owners}
    return shares


def _prune_at_services(
    services: HostOptions, model_id: str, version_ids: Mapping[str, Sequence[str]]
) -> None:
    """Have each host service delete its listed shares, and raise the first failure among them."""
    with hosts_without_model(services, ConnectionSettings(patience=_PATIENCE_SECONDS)) as hosts:
        answers = admin.prune(hosts, model_id, version_ids)
    for answer in answers.values():
        if isinstance(answer, PeerFailure):
            answer.add_note("The versions are out of use; repeat the command to finish pruning.")
            raise answer
