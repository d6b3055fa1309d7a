"""The settings as Spark ML parameters, under ``Word2Vec``'s names where they mean the same."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasInputCol, HasOutputCol

from glove_spark.settings import DEFAULT_DIM, CountSettings, Settings, TrainSettings, value_type

Kind = TypeVar("Kind", bound=Settings)

_NAMES = {
    "dim": "vectorSize",
    "min_count": "minCount",
    "window": "windowSize",
    "epochs": "maxIter",
    "learning_rate": "stepSize",
    "partitions": "numPartitions",
    "max_vocab": "maxVocab",
    "x_max": "xMax",
    "unseen_weight": "unseenWeight",
    "tolerance": "tol",
    **{name: name for name in ("seed", "context", "weighting", "subsample", "alpha", "l2")},
    **{name: name for name in ("optimizer", "init", "anchor", "subwords", "discount")},
    **{name: name for name in ("combine", "device")},
}
_CONVERTERS: dict[type, Callable[[Any], Any]] = {
    bool: TypeConverters.toBoolean,
    int: TypeConverters.toInt,
    float: TypeConverters.toFloat,
    str: TypeConverters.toString,
}
_SETTINGS = {one.name: one for kind in (CountSettings, TrainSettings) for one in fields(kind)}


class GloVeParams(HasInputCol, HasOutputCol):
    """Has a ``Param`` and a getter for each of `_NAMES`. One that is not set adapts."""

    def __init__(self) -> None:
        super().__init__()
        defaults = {name: _SETTINGS[setting].default for setting, name in _NAMES.items()}
        defaults["vectorSize"] = DEFAULT_DIM
        self._setDefault(**{name: value for name, value in defaults.items() if value is not None})

    def setInputCol(self, value: str) -> Any:
        return self._set(inputCol=value)

    def setOutputCol(self, value: str) -> Any:
        return self._set(outputCol=value)

    def _settings(self, kind: type[Kind]) -> Kind:
        names = {one.name: _NAMES[one.name] for one in fields(kind) if one.name in _NAMES}
        values = {setting: _value(self, name) for setting, name in names.items()}
        if "dim" in values and not self.isSet("vectorSize"):  # Then `init` may set it.
            values["dim"] = None
        return kind(**{**values, "seed": values["seed"] % 2**63})  # Spark's seeds may be negative.


def _value(params: Params, name: str) -> Any:
    return params.getOrDefault(name) if params.isDefined(name) else None


def _accessor(verb: str, name: str) -> str:
    return verb + name[0].upper() + name[1:]


def add_setters(estimator: type[GloVeParams]) -> None:
    for name in (*_NAMES.values(), "workDir"):
        setattr(
            estimator,
            _accessor("set", name),
            lambda self, value, name=name: self._set(**{name: value}),
        )


def _declare(name: str, text: str, kind: type) -> None:
    setattr(GloVeParams, name, Param(Params._dummy(), name, text, _CONVERTERS[kind]))
    setattr(GloVeParams, _accessor("get", name), lambda self: _value(self, name))


for _setting, _name in _NAMES.items():
    _declare(_name, _SETTINGS[_setting].metadata["help"], value_type(_SETTINGS[_setting]))
_declare("workDir", "A folder that all machines share, for the counts while fit runs.", str)
