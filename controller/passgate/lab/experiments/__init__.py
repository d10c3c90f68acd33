"""The experiments. Each is a package here, with an `EXPERIMENT` and a scenario.toml."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

from passgate.errors import UserError

if TYPE_CHECKING:
    from passgate.lab.experiment import Experiment
    from passgate.lab.study import Study


def experiment_names() -> list[str]:
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__) if module.ispkg)


def find_experiment(name: str) -> "Experiment[Any] | Study[Any]":
    if name not in experiment_names():
        raise UserError(f"there is no experiment {name!r}; choose from: {', '.join(experiment_names())}")
    package = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    experiment: Experiment[Any] | Study[Any] = package.EXPERIMENT
    return experiment
