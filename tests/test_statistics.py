import random

import pytest
from scipy import stats

from nemo_opsa.statistics import mean, paired_change, proportion


def scores(values):
    return {str(item): value for item, value in enumerate(values)}


@pytest.mark.parametrize(("count", "total"), [(0, 10), (3, 10), (10, 10), (77, 250)])
def test_a_proportion_has_wilsons_interval(count, total):
    estimate = proportion(count, total)
    assert (estimate.low, estimate.high) == pytest.approx(
        stats.binomtest(count, total).proportion_ci(method="wilson")
    )


def test_other_scores_have_students_interval():
    values = [0.2, 1.5, 0.7, 3.0]
    estimate = mean(scores(values))
    assert (estimate.low, estimate.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_unscored_items_are_counted_apart():
    estimate = mean(scores([1, None, 0, 1]))
    assert (estimate.count, estimate.total, estimate.unscored) == (2, 3, 1)
    assert mean(scores([None])).value is None
    assert paired_change(scores([0, None, 0]), scores([1, 1, None])).unscored == 2


def test_copies_within_a_cluster_do_not_narrow_the_interval():
    values = [1, 0, 0, 1, 0, 0, 0, 1]
    clustered = mean(scores(values * 5), {str(item): str(item % 8) for item in range(40)})
    assert (clustered.low, clustered.high) == pytest.approx(
        (mean(scores(values)).low, mean(scores(values)).high)
    )


@pytest.mark.parametrize("values", [[0] * 10, [0, 1] * 5])
def test_no_change_on_few_items_is_not_certainty(values):
    change = paired_change(scores(values), scores(values))
    assert change.low < -0.1 < change.value == 0 < 0.1 < change.high


@pytest.mark.parametrize(("rise", "fall", "size"), [(0.1, 0.02, 60), (0.7, 0.0, 30), (0.2, 0.2, 100)])
def test_the_paired_interval_covers_the_true_change(rise, fall, size):
    generator, covered = random.Random(0), 0
    for _ in range(500):
        before, after = zip(
            *generator.choices([(0, 1), (1, 0), (0, 0)], [rise, fall, 1 - rise - fall], k=size), strict=True
        )
        change = paired_change(scores(before), scores(after))
        covered += change.low <= rise - fall <= change.high
    assert 0.92 <= covered / 500 <= 0.99


def test_equal_scores_give_no_interval_of_no_width():
    assert mean(scores([0.1] * 3)).low is None
    assert paired_change(scores([0.1, 0.3]), scores([0.3, 0.5])).low is None
    assert paired_change(scores([20, 30]), scores([20, 30])).low is None
