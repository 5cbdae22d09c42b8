from concurrent.futures import ThreadPoolExecutor

from explainer.numeric.work import WORK_BUDGET, WorkMeter, record_work


def test_meter_counts_nested_work_only_while_it_measures():
    outer, inner = WorkMeter(1), WorkMeter(1)
    record_work(2 * WORK_BUDGET)
    with outer.measure():
        with inner.measure():
            record_work(0.6 * WORK_BUDGET)
        assert not outer.is_exhausted
        record_work(0.6 * WORK_BUDGET)
    assert (outer.is_exhausted, inner.is_exhausted) == (True, False)


def test_meter_ignores_other_threads():
    with ThreadPoolExecutor(1) as executor, (meter := WorkMeter(1)).measure():
        executor.submit(record_work, 2 * WORK_BUDGET).result()
    assert not meter.is_exhausted


def test_meter_allows_more_work_for_an_expensive_gradient():
    with (meter := WorkMeter(1, gradient_operations=10_000_000)).measure():
        record_work(2 * WORK_BUDGET)
    assert not meter.is_exhausted
