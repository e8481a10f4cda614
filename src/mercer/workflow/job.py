"""From a table and a user's wishes to a trained model: which machine, and which way to train it."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mercer.tables.cells import folded
from mercer.workflow import learning, recipes, training
from mercer.workflow.dataset import Dataset
from mercer.workflow.examples import examples_of
from mercer.workflow.leaks import suspicions
from mercer.workflow.plan import Outcome, Plan
from mercer.workflow.predictor import find_label
from mercer.workflow.recipes import Recipe, Wishes
from mercer.workflow.targets import BY_TYPE, CLASSIFICATION, ONE_CLASS, as_classes

_AFFIRMATIVE = {"1", "yes", "y", "true", "t", "positive", "pos"}


@dataclass
class Job:
    dataset: Dataset
    recipe: Recipe
    wishes: Wishes
    plan: Plan
    proba: bool
    rivalled: bool
    """Whether an SVM may take the learned kernel's place."""

    @classmethod
    def of(
        cls,
        read: Callable[..., Dataset],
        model: str | None,
        task: str | None,
        wishes: Wishes,
        plan: Plan,
        *,
        tuned: bool,
        proba: bool = True,
    ) -> Job:
        """`read` is `read_dataset`, lacking only its task. `tuned` tells that some wish is for an SVM or its search."""
        recipe = recipes.recipe_named(model, task) if model else None
        if recipe and task and recipe.task != task:
            raise ValueError(f"The model {model} is not for {task}.")
        learns = recipe is None and (model is not None or not tuned)
        if model and not task and recipes.takes_either_task(model):
            dataset = read(task=BY_TYPE)
            recipe = recipes.recipe_named(model, dataset.task)
        else:
            dataset = read(task=recipe.task if recipe else task, coded=learns and not wishes.kernel)
        if learns and not (model or learning.suits(dataset)):
            learns, dataset = False, dataset.for_svm()
        if dataset.task == ONE_CLASS and wishes.leaves_kernel_open():
            dataset, wishes = recipes.for_anomalies(dataset, wishes)
        recipe = recipe or (recipes.learned_for if learns else recipes.svm_for)(dataset)
        plan = replace(plan, positive=_positive(dataset, plan))
        for text in suspicions(dataset):
            warnings.warn(text, stacklevel=2)
        return cls(dataset, recipe, wishes, plan, proba, learns and not model)

    def machine(self) -> Any:
        return recipes.build(self.recipe, self.dataset, self.wishes, probability=self.proba)

    def run(self, machine: Any, progress: Callable[[str], None]) -> Outcome:
        outcome = None
        if recipes.is_learned(self.recipe):
            outcome = learning.train(self.dataset, machine, self.plan, progress, self.wishes if self.rivalled else None)
            if not outcome:
                self.dataset, self.recipe = self.dataset.for_svm(), recipes.svm_for(self.dataset)
                machine = self.machine()
        outcome = outcome or training.train(self.dataset, machine, self.plan, progress)
        outcome.model.examples_ = examples_of(self.dataset)
        return outcome


def _positive(dataset: Dataset, plan: Plan) -> str | None:
    """Of two classes by default the one that means yes, or else the rarer."""
    if dataset.task != CLASSIFICATION:
        if plan.positive is not None:
            raise ValueError(f"--positive is for classes, and the task is {dataset.task}.")
        return None
    counts = Counter(dataset.y)
    labels = np.array(list(counts), object)
    labels = labels[np.argsort(as_classes(labels))].tolist()
    if plan.positive is not None:
        return labels[find_label(plan.positive, labels)]
    if len(labels) > 2:
        return None
    if plan.scoring not in (None, "balanced_accuracy"):  # as in scikit-learn
        return labels[1]
    numbered = {folded(label) for label in labels} == {"1", "2"}
    return min(labels[::-1], key=lambda label: (numbered or folded(label) not in _AFFIRMATIVE, counts[label]))
