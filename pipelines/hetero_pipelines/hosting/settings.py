"""The settings of a host service, as its file host.toml gives them."""

import datetime
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from hetero_boost.errors import Refusal, quote_first
from hetero_boost.host.policy import Policy, today
from hetero_boost.params import ComputeSettings, ConnectionSettings
from hetero_boost.records import PARTY_NAME
from hetero_boost.settings import Names
from hetero_pipelines.jobs.history import KEPT_JOBS, SERVICE_STATE
from hetero_pipelines.settings_file import check_settings, read_toml, with_underscores
from hetero_pipelines.tables.settings import Dataset
from hetero_transfer.addresses import MAX_PORT, split_address

Name = Annotated[str, Field(pattern=PARTY_NAME)]
_MAX_QUOTED_CHARACTERS = 64
# A service waits for its guests as a guest waits for its hosts, so it borrows these two fields.
_TIMEOUT: Any = ConnectionSettings.model_fields["timeout"]
_PATIENCE: Any = ConnectionSettings.model_fields["patience"]


class ServiceDataset(Dataset):
    """A dataset as a service offers it."""

    max_age_hours: float | None = Field(
        None,
        gt=0,
        description="Refuse jobs and look-ups if the file was last written, or the query last "
        "run, longer ago than this.",
    )


class GuestPolicy(Policy):
    """What one guest may do at a service: the limits of any host, and those only a service has."""

    datasets: Names = Field((), description="The datasets that this guest may use.")
    max_jobs: int = Field(2, ge=1, le=256, description="The most jobs at once.")
    lookups_per_second: float | None = Field(
        None, gt=0, description="The most ids a second in look-ups. Default: no limit."
    )
    certificate_name: str | None = Field(
        None,
        description="If an authority issues its certificate, the name there. Default: its own.",
    )
    end_date: datetime.date | None = Field(
        None, description="The last day, in UTC, on which this guest is served."
    )

    @field_validator("end_date", mode="before")
    @classmethod
    def _is_a_day(cls, value: object) -> object:
        if not isinstance(value, str | datetime.date | None):  # a number would be taken as seconds
            raise ValueError("write it as 2027-06-30")
        return value

    @property
    def has_ended(self) -> bool:
        return self.end_date is not None and today() > self.end_date

    @property
    def has_lookup_rate(self) -> bool:
        """Whether the guest may make look-ups, and only so many a second."""
        return "lookup" in self.tasks and self.lookups_per_second is not None

    def require_in_force(self) -> None:
        """Refuse once the policy has ended."""
        if self.has_ended:
            raise Refusal(f"its policy for this guest ended on {self.end_date}")

    def require_dataset(self, name: str) -> None:
        """Refuse a dataset that this guest may not use.

        One that does not exist gets the same answer, so a guest cannot learn which there are.
        """
        if name not in self.datasets:
            shown = name[:_MAX_QUOTED_CHARACTERS]
            raise Refusal(f"it has no dataset {shown!r} that this guest may use")


class ServiceSettings(ComputeSettings):
    """The whole of host.toml. Its paths are relative to the folder of that file."""

    listen: str = Field(pattern=r"^.+:\d{1,5}$", description="ADDRESS:PORT.")
    certs: Path = Field(Path("certs"), description="Our key and certificate, and each guest's.")
    state: Path = Field(
        Path(SERVICE_STATE), description="Where shares, history and audit records go."
    )
    timeout: float = _TIMEOUT
    patience: float = _PATIENCE
    hold_seconds: float = Field(900, ge=0, description="How long a broken job keeps its snapshot.")
    checkpoint_days: float = Field(30, gt=0, description="How long it keeps its checkpoint.")
    kept_jobs: int = Field(KEPT_JOBS, ge=1, description="How many jobs the history holds.")
    erase_seconds: float = Field(
        172_800,
        ge=8,
        le=1e9,
        description="The time within which a person who has left a table is gone from the "
        "service. A job may outlast its table by half of that.",
    )
    datasets: dict[Name, ServiceDataset] = Field(description="A table for each, as below.")
    guests: dict[Name, GuestPolicy] = Field({}, description="A table for each, as below.")

    @model_validator(mode="after")
    def _check_port_and_names(self) -> Self:
        """Refuse a port that cannot be, a dataset with no id, and a guest's unknown dataset."""
        _, port = split_address(self.listen)
        if port > MAX_PORT:
            raise ValueError("listen: there is no such port")
        for name, dataset in self.datasets.items():
            if not dataset.id:
                raise ValueError(f"datasets.{name}: give its id column")
        for name, policy in self.guests.items():
            unknown = sorted(set(policy.datasets) - self.datasets.keys())
            if unknown:
                raise ValueError(f"guests.{name}: there is no dataset {quote_first(unknown)}")
        return self


def read_service(path: Path) -> ServiceSettings:
    """Read and check a host.toml."""
    content = read_toml(path)
    # Keys inside a dataset's or a guest's table may have hyphens too. Their names stay as written.
    for section in ("datasets", "guests"):
        tables = content.get(section)
        if not isinstance(tables, dict):
            continue  # `ServiceSettings` will say what is wrong
        for name, table in tables.items():
            if isinstance(table, dict):
                tables[name] = with_underscores(table)
    return check_settings(path, content, ServiceSettings)
