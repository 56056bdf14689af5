"""`hetero-boost update`: the guest adds labelled rows to a model, and trains on each full batch."""

from collections.abc import Sequence
from typing import Any

from hetero_boost.guest.guest import Guest
from hetero_pipelines.cli.arguments import UpdateArguments
from hetero_pipelines.cli.console import say
from hetero_pipelines.cli.guest_tables import GuestTables, LabelledRows
from hetero_pipelines.cli.lineage import describe_files, typed_command
from hetero_pipelines.cli.recorded_job import RecordedJob
from hetero_pipelines.settings_file import resolve
from hetero_pipelines.storage.models import ModelStore
from hetero_pipelines.updates.updater import Updater


class _RecordedUpdater(Updater):
    """An `Updater` that makes each update a job of its own in the history, and prints its id."""

    def __init__(
        self, job: RecordedJob, files: list[dict[str, Any]], *arguments: Any, **keywords: Any
    ) -> None:
        super().__init__(*arguments, **keywords)
        self._job = job
        self._files = files

    def _lineage(self) -> dict[str, Any]:
        return {"command": typed_command(), "files": self._files}

    def _guest_for_update(self) -> Guest:
        guest = self._job.next_guest()
        say(f"Job {self._job.id[:8]}. Update {self.updates + 1} starts.")
        return guest


def run(arguments: UpdateArguments) -> dict[str, Any]:
    """Add any new rows, and make the updates that are due. Return those, and the counts so far."""
    options = arguments.options
    store = ModelStore(options.model)
    with RecordedJob("update", options.model) as job:
        model = store.load()
        tables = GuestTables(arguments.reading, model)
        files = describe_files({"added rows": options.data, "validation": options.validation})
        new_rows = None
        if options.data:
            new_rows = tables.read_labelled(options.data, arguments.labels, needs_weight=True)
        validation = None
        if options.validation:
            validation = tables.read_labelled(
                options.validation, arguments.labels, needs_weight=False
            )
        with job.guest(
            arguments.hosts,
            arguments.computing,
            arguments.connecting,
            tables.reading,
            validation_hosts=options.validation_host,
            # A sealed model's host counts each scoring, so the validation rows' scores are kept.
            cache=store.folder / "updates" / "scores" if model.is_sealed else None,
        ) as guest:
            updater = _RecordedUpdater(
                job,
                files,
                guest,
                options.model,
                arguments.params,
                rows_per_update=arguments.updating.rows_per_update,
                validation=validation,
                gradients=_users_function(options.gradients),
                on_new_version=_users_function(options.on_new_version),
                on_update=_users_function(options.on_update),
            )
            updates = _update(updater, new_rows)

    _describe(updater, updates)
    return {
        "rows_waiting": updater.rows_waiting,
        "rows_needed": updater.rows_needed,
        "updates": updater.updates,
        "versions": updater.versions,
        "version": store.current(),
        "made": updates,
    }


def _users_function(name: str | None) -> Any:
    """Import what MODULE:NAME names, if one was given."""
    return resolve(name) if name else None


def _update(updater: Updater, new_rows: LabelledRows | None) -> list[dict[str, Any]]:
    """Add the rows, if any, and train on each full batch. Return a summary of each update."""
    try:
        if new_rows is None:
            return updater.update()
        return updater.add(new_rows.X, new_rows.y, new_rows.weight)
    except Exception as error:
        waiting = updater.rows_waiting
        if waiting:
            error.add_note(f"{waiting:,} rows are waiting; the command is safe to repeat.")
        raise


def _describe(updater: Updater, updates: Sequence[dict[str, Any]]) -> None:
    """Tell the user of each version that became current, and how far off the next update is."""
    for update in updates:
        if update["accepted"]:
            say(
                f"Update {update['update']}: version {update['version']} became current, from "
                f"{update['rows']:,} matched rows of {update['input_rows']:,}."
            )
    say(
        f"{updater.rows_waiting:,} rows are waiting, and the next update needs "
        f"{updater.rows_needed:,} more. "
        f"Updates so far: {updater.updates:,}. Versions: {updater.versions:,}."
    )
