"""What a plugin says about a police force's exports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from crimedb._errors import PluginError


@dataclass(frozen=True)
class IncidentLayout:
    """How one force's exports are laid out, for `read_incidents`.

    Attributes:
        columns: For each of `FIELDS`, the column's name, or its names in order of preference. Case,
            spaces and punctuation don't count.
        recognized_by: The fields whose columns, together, mark a file as this force's.
        date_format: It settles the order of day and month where a file's dates don't show it.
        crs: That of the coordinates.
        unknown: The values that mean unknown, by field, or under "*" for every column.
        digits: Fields that are numbers, with the width to pad them to, so that 03 and 3 are one.
    """

    FIELDS: ClassVar[tuple[str, ...]] = (
        *("incident_id", "offence", "area", "premises", "x", "y", "geom"),
        *("occurred_at", "occurred_time", "occurred_until", "until_time"),
        *("reported_at", "reported_time"),
        *("victim_age", "victim_age_group", "victim_sex", "victim_ethnicity"),
    )

    name: str
    columns: Mapping[str, str | Sequence[str]]
    recognized_by: Sequence[str] = ("incident_id", "occurred_at")
    date_format: str | None = None
    crs: str = "EPSG:4326"
    unknown: Mapping[str, Sequence[str]] = field(default_factory=dict)
    digits: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        named = {*self.columns, *self.recognized_by, *self.digits, *self.unknown.keys() - {"*"}}
        if wrong := named - set(self.FIELDS):
            raise PluginError(
                f"the layout {self.name!r} has the field {min(wrong)!r}; choose from "
                + ", ".join(self.FIELDS)
            )
        if not self.recognized_by:
            raise PluginError(f"the layout {self.name!r} would fit any file; fill in recognized_by")
