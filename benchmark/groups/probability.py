"""What `probability=True` adds to a fit."""

from typing import Any

from sklearn.metrics import log_loss

from benchmark import cells, public, synthetic
from benchmark.case import Case, Figures, Group, Record
from benchmark.data import Data, Loader
from benchmark.fitting import Task, builder

_PLAIN, _CALIBRATED = "plain", "probability=True"


def _test_log_loss(model: Any, data: Data) -> Figures:
    return {"log_loss": float(log_loss(data.y_test, model.predict_proba(data.X_test), labels=model.classes_))}


def _case(name: str, title: str, load: Loader, **parameters: Any) -> Case:
    task = Task(load)
    entrants = {
        _PLAIN: task.entrant(builder("mercer.SVC", **parameters)),
        _CALIBRATED: task.entrant(
            builder("mercer.SVC", probability=True, random_state=0, **parameters), _test_log_loss
        ),
    }
    return Case(name, title, entrants)


def _row(record: Record) -> list[str]:
    plain, calibrated = record["entrants"][_PLAIN], record["entrants"][_CALIBRATED]
    times = [cells.duration(plain), cells.duration(calibrated), cells.time_ratio(calibrated, plain)]
    accuracies = f"{cells.score(plain)} / {cells.score(calibrated)}"
    return [record["title"], cells.shape(record), *times, accuracies, cells.number(calibrated, "log_loss", ".4f")]


def _render(records: list[Record]) -> list[str]:
    header = ["Data", "Rows × features", "Plain fit", f"`{_CALIBRATED}`", "Ratio", "Accuracy of each", "Log-loss"]
    return [cells.table(header, map(_row, records))]


_CASES = [
    _case("probability-satimage", "satimage", public.loader(public.satimage), C=16, gamma=1),
    _case("probability-a9a", "a9a", public.loader(public.a9a), C=1, gamma=0.05),
    _case("probability-clusters", "synthetic clusters", synthetic.loader(synthetic.clusters, 10_000), gamma=0.1),
]
GROUP = Group("probability", "Probabilities", _CASES, _render)
