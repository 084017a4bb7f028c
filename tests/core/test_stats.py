import numpy as np
import pytest
from scipy import stats as peer
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from crimedb import stats


def test_batches_add_up_and_have_streams_of_their_own():
    def draw(random, count):
        return random.random(count).tolist()

    batches = stats.seeded_batches(draw, 10, 4, 7)
    assert [len(batch) for batch in batches] == [4, 4, 2]
    assert len({value for batch in batches for value in batch}) == 10
    assert (
        batches == stats.seeded_batches(draw, 10, 4, 7) != stats.seeded_batches(draw, 10, 4, 7, 1)
    )


def test_a_simulated_p_value_counts_the_observed_value():
    assert stats.two_sided_p([0, 99, 60], [99, 4, 60], 99) == pytest.approx([0.02, 0.1, 1])


def test_fdr_passes_over_tests_that_were_not_made():
    made = np.array([0.01, 0.04, 0.03, 0.5])
    expected = np.insert(multipletests(made, method="fdr_bh")[1], 2, np.nan)
    np.testing.assert_allclose(stats.fdr(np.insert(made, 2, np.nan)), expected)
    assert np.isnan(stats.fdr(np.array([np.nan]))).all()


@pytest.mark.parametrize("hits", [0, 3, 6, 20])
def test_binomial_p_doubles_the_smaller_tail(hits):
    tails = [peer.binomtest(hits, 20, 0.3, side).pvalue for side in ("less", "greater")]
    assert stats.binomial_p(hits, 20 - hits, 0.3) == pytest.approx(min(2 * min(tails), 1))


def test_wilsons_interval_takes_any_size():
    share, z = np.array([0, 0.2, 1]), peer.norm.ppf(0.975)
    expected = proportion_confint(share * 12.5, 12.5, method="wilson")
    np.testing.assert_allclose(stats.wilson_interval(share, 12.5, z), expected, atol=1e-15)
    assert stats.wilson_interval(0.2, 0, z) == (0, 1)
    assert stats.wilson_interval(0.2, np.inf, z) == (0.2, 0.2)


def test_a_counts_quantile_follows_its_moments():
    mean, variance = np.array([6, 6, 6, 0, np.nan]), np.array([18, 6, 2, 1, np.nan])
    wide, plain = peer.nbinom.ppf(0.9, 3, 1 / 3), peer.poisson.ppf(0.9, 6)
    found = stats.count_quantile(0.9, mean, variance)
    np.testing.assert_array_equal(found, [wide, plain, plain, 0, np.nan])
