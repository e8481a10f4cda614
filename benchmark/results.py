"""The saved results: the machine, and a record for each case."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from benchmark.case import Group, Record


@dataclass
class Results:
    machine: dict[str, Any] = field(default_factory=dict)
    cases: dict[str, Record] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_text(encoding="utf-8")))

    def write(self, path: Path) -> None:
        """By renaming, so that a run that is stopped leaves a whole file."""
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.new")
        draft.write_text(json.dumps(asdict(self), indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
        draft.replace(path)

    def update(self, name: str, record: Record) -> None:
        """Entrants that were not run keep their earlier figures, if those are of the same problem."""
        earlier = self.cases.get(name)
        if earlier and all(earlier[key] == record[key] for key in ("title", "scale")):
            record = record | {"entrants": earlier["entrants"] | record["entrants"]}
        self.cases[name] = record

    def only(self, names: set[str]) -> "Results":
        return Results(self.machine, {name: record for name, record in self.cases.items() if name in names})

    def records(self, group: Group) -> list[Record]:
        return [self.cases[case.name] for case in group.cases if case.name in self.cases]
