"""The groups, in the order in which they run and are shown."""

from benchmark.groups import files, hard, kernels, landmarks, large, machines, probability, search, small, startup, svm

GROUPS = [
    module.GROUP
    for module in (svm, machines, search, kernels, probability, landmarks, hard, small, startup, files, large)
]
CASES = {case.name: case for group in GROUPS for case in group.cases}
