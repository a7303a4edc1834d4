import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def nested_table():
    """12 simulated effects from 5 studies, with a numeric and a categorical moderator."""
    rng = np.random.default_rng(1)
    study = np.array([0, 0, 0, 1, 2, 2, 3, 4, 4, 4, 1, 3])
    table = pd.DataFrame({"study": np.array(list("abcde"))[study], "dose": rng.uniform(10, 20, 12)})
    table["design"] = np.where(study % 2, "open", "blind")
    table["se"] = rng.uniform(0.1, 0.3, 12)
    theta = 0.05 * table["dose"] + rng.normal(0, 0.3, 5)[study] + rng.normal(0, 0.2, 12)
    return table.assign(estimate=rng.normal(theta, table["se"]))


@pytest.fixture(scope="session")
def count_table():
    """Simulated trials, with empty cells, a large trial and one with only events in an arm."""
    return pd.DataFrame(
        {
            "treatment_events": [0, 1, 4, 30, 0, 210, 12],
            "treatment_total": [50, 120, 80, 300, 40, 5000, 12],
            "control_events": [3, 0, 9, 41, 7, 300, 9],
            "control_total": [50, 60, 80, 290, 45, 5100, 12],
        }
    )
