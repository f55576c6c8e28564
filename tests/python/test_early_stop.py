import pytest

import joulemark as jm
from fakes.gpus import Gpu
from joulemark.optimize import Callback, Callbacks, EarlyStop


def epochs_until_stopped(stop, metrics):
    with Callbacks(stop) as callbacks:
        for epoch, metric in enumerate(metrics, 1):
            for _ in callbacks.steps(range(9)):
                break
            callbacks.on_evaluate(metric)
            if callbacks.should_stop:
                return epoch, stop.reason
    return None


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"target": 0.8}, (4, "target")),
        ({"target": 0.2, "higher_is_better": False}, (3, "target")),
        ({"target": 0.8, "max_epochs": 2}, (2, "epochs")),
        ({"target": 0.8, "max_epochs": 4}, (4, "target")),
        ({"target": 0.95}, None),
    ],
)
def test_it_stops_at_the_target_or_the_last_epoch(options, expected):
    stop = EarlyStop(**options)
    for _ in range(2):
        assert epochs_until_stopped(stop, [0.5, float("nan"), 0.1, 0.8, 0.9]) == expected


@pytest.mark.parametrize(
    ("budget", "reason"),
    [("max_seconds=3.7", "seconds"), ("max_joules=370", "joules"), ("max_cost=740", "cost")],
)
@pytest.mark.slow
def test_it_stops_before_the_epoch_that_would_cross_a_budget(machine, budget, reason):
    machine.gpus = [Gpu(watts=100, limit_watts=300)]
    assert machine.python(f"""
        from joulemark.optimize import EarlyStop
        stop, epochs = EarlyStop({budget}), 0
        while not stop.should_stop:
            for _ in stop.steps([1]):
                sleep(0.7)
            sleep(0.3)
            stop.on_evaluate(0.5)
            epochs += 1
        say([epochs, stop.reason])
    """) == [[3, reason]]


def test_without_a_gpu_cost_needs_max_watts_and_an_estimate_is_called_one(machine):
    said = machine.python("""
        from joulemark.optimize import EarlyStop
        for stop in (EarlyStop(max_cost=1), EarlyStop(max_cost=1, max_watts=50)):
            try:
                list(stop.steps([sleep(0.3)]))
            except (jm.Error, UserWarning) as error:
                say(str(error))
    """)
    assert "Give max_watts" in said[0]
    assert "is an estimate" in said[1]


@pytest.mark.parametrize("options", [{}, {"max_joules": -1}, {"max_cost": 1, "eta": 2}])
def test_limits_that_make_no_sense_are_refused(options):
    with pytest.raises(jm.Error):
        EarlyStop(**options)


def test_every_callback_hears_of_the_end_even_if_one_raises():
    heard = []

    class Failing(Callback):
        def on_train_end(self):
            heard.append(self)
            raise KeyError

    with pytest.raises(KeyError), Callbacks(Failing(), Failing()):
        pass
    assert len(heard) == 2


@pytest.mark.parametrize(("metric", "told"), [(None, 1), (float("nan"), 1), (0.1, 0)])
def test_a_target_that_can_never_be_seen_is_pointed_out_once(capsys, metric, told):
    with EarlyStop(target=0.9) as stop:
        for _ in range(30):
            list(stop.steps([0]))
            stop.on_evaluate(metric)
    assert capsys.readouterr().err.count("no finite metric") == told
