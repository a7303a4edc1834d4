import numpy as np
import pandas as pd
import pytest

import zshrink as zs


def test_heavy_tails_widen_the_interval_of_the_heterogeneity():
    # With precise pairs, heterogeneity² is the factors' variance, whose standard error is known.
    factors = 0.7 + 0.4 * np.random.default_rng(1).laplace(size=300)
    pairs = pd.DataFrame({"estimate": 1.0, "se": 0.01, "rep_estimate": factors, "rep_se": 0.01})
    lower, upper = zs.fit_replication(pairs, "flat").heterogeneity_interval
    standard_error = np.std((factors - factors.mean()) ** 2) / np.sqrt(factors.size)
    # The interval is symmetric on a log scale, and so slightly wider.
    assert upper**2 - lower**2 == pytest.approx(2 * 1.96 * standard_error, rel=0.03)
