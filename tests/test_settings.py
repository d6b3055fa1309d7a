import json
import math
from dataclasses import asdict

import numpy as np
import pytest

from glove_spark import CountSettings, GloveError, TrainSettings


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (CountSettings, "window", 0),
        (CountSettings, "window", 2.5),
        (CountSettings, "window", None),
        (CountSettings, "min_count", -1),
        (CountSettings, "context", "both"),
        (CountSettings, "subsample", 2),
        (TrainSettings, "dim", True),
        (TrainSettings, "dim", 10**6),
        (TrainSettings, "epochs", "15"),
        (TrainSettings, "x_max", 0),
        (TrainSettings, "learning_rate", math.nan),
        (TrainSettings, "l2", math.inf),
        (TrainSettings, "partitions", 0),
        (TrainSettings, "seed", -1),
    ],
)
def test_senseless_values_are_named(kind, name, value):
    with pytest.raises(GloveError, match=f"--{name.replace('_', '-')} must be .*, not {value!r}"):
        kind(**{name: value})


def test_numpy_numbers_can_be_stored():
    stored = json.loads(json.dumps(asdict(TrainSettings(dim=np.int64(3), alpha=np.float32(0.5)))))
    assert (stored["dim"], stored["alpha"]) == (3, 0.5)
