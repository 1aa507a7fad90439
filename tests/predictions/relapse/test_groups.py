import numpy as np

from predictions.prognosis.equation import Prediction
from predictions.relapse.groups import validate_groups


def test_two_relapses_in_a_group_of_two_withhold_nothing_and_get_no_row():
    risk = np.full(12, 0.2)
    prediction = Prediction(np.log(risk / (1 - risk)), risk, risk, risk, {}, {})
    pair = np.arange(12) < 2

    groups = validate_groups(np.ones(12), prediction, {"kidney": pair, "ms": ~pair})

    assert {key: group["withheld"] for key, group in groups.items()} == {"ms": True}
