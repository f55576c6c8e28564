import collections
import csv
import functools
import itertools
import json
import random

import highspy
import pytest

from harness import DATA, needs_data

pytestmark = pytest.mark.asan

HEADER = "stage,instruction,frequency,time,energy\n"
KINDS = ("forward", "backward")
BLOCKING = 60


def plan(machine, *options, profile="profile.csv", blocking=BLOCKING):
    done = machine.call("plan", profile, "--blocking-watts", blocking, "--json", "-", *options)
    return json.loads(done.stdout)


def random_profile(machine, seed, stages, clocks):
    """By stage and kind, and then by clock: seconds and joules, with noise."""
    chance, profile = random.Random(seed), {}
    for part in itertools.product(range(stages), KINDS):
        size = chance.uniform(0.05, 0.2)
        profile[part] = {}
        for clock in range(1500, 1500 - 150 * clocks, -150):
            seconds = round(size * 1500 / clock * chance.uniform(0.97, 1.03), 6)
            profile[part][clock] = seconds, seconds * (70 + 300 * (clock / 1500) ** 3)
    rows = [
        f"{stage},{kind},{clock},{seconds},{joules}\n"
        for (stage, kind), points in profile.items()
        for clock, (seconds, joules) in points.items()
    ]
    machine.write("profile.csv", HEADER + "".join(rows))
    return profile


def one_forward_one_backward(stages, count):
    orders = []
    for stage in range(stages):
        ahead = min(stages - 1 - stage, count)
        forwards, backwards = ([(stage, kind, n) for n in range(count)] for kind in KINDS)
        turns = itertools.chain(*zip(forwards[ahead:], backwards, strict=False))
        orders.append([*forwards[:ahead], *turns, *backwards[count - ahead :]])
    return orders


def waits_of(orders):
    waits = {
        op: order[max(index - 1, 0) : index] for order in orders for index, op in enumerate(order)
    }
    for stage, kind, microbatch in waits:
        source = stage + (-1 if kind == "forward" else 1), kind, microbatch
        waits[stage, kind, microbatch] += [source] * (source in waits)
    return waits


def replay(profile, orders, clocks, deadline, blocking=BLOCKING):
    """The time and the joules, worked out anew from the profile."""
    waits = waits_of(orders)

    @functools.cache
    def end_of(op):
        return max(map(end_of, waits[op]), default=0) + profile[op[:2]][clocks[op]][0]

    spent = [profile[op[:2]][clocks[op]] for op in waits]
    joules = sum(energy - blocking * seconds for seconds, energy in spent)
    return max(map(end_of, waits)), joules + len(orders) * blocking * deadline


def clocks_of(result):
    return {
        (op["stage"], op["instruction"], op["microbatch"]): op["frequency"]
        for op in result["plan"]["operations"]
    }


def orders_of(result):
    gpus = collections.defaultdict(list)
    for op, key in zip(result["plan"]["operations"], clocks_of(result), strict=True):
        gpus[op["gpu"]].append(key)
    return list(gpus.values())


def linear_optimum(profile, orders, deadline):
    model, waits = highspy.Highs(), waits_of(orders)
    model.silent()
    starts = {op: model.addVariable() for op in waits}
    ends, cost = {}, 0
    for op in waits:
        parts = [(model.addVariable(), *point) for point in profile[op[:2]].values()]
        model.addConstr(sum(part for part, _, _ in parts) == 1)
        ends[op] = starts[op] + sum(part * seconds for part, seconds, _ in parts)
        cost += sum(part * (joules - BLOCKING * seconds) for part, seconds, joules in parts)
        model.addConstr(ends[op] <= deadline)
    for op, earlier in waits.items():
        for other in earlier:
            model.addConstr(starts[op] >= ends[other])
    model.minimize(cost)
    assert model.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return model.getObjectiveValue() + len(orders) * BLOCKING * deadline


@needs_data
def test_real_plans_meet_their_deadlines_close_to_the_bound(machine):
    rows = list(csv.DictReader((DATA / "pipeline/bounds.csv").read_text().splitlines()))
    assert len(rows) >= 12
    for row in rows:
        path, profile = DATA / f"pipeline/{row['profile']}.csv", collections.defaultdict(dict)
        for point in csv.DictReader(path.read_text().splitlines()):
            figures = float(point["time"]), float(point["energy"])
            profile[int(point["stage"]), point["instruction"]][int(point["frequency"])] = figures
        count, deadline, blocking = (
            float(row[key]) for key in ("microbatches", "deadline_seconds", "blocking_watts")
        )
        result = plan(
            machine,
            "--microbatches",
            int(count),
            "--deadline",
            deadline,
            profile=path,
            blocking=blocking,
        )
        orders = one_forward_one_backward(len(profile) // 2, int(count))
        seconds, joules = replay(profile, orders, clocks_of(result), deadline, blocking)
        assert seconds <= deadline
        excess = joules / float(row["lower_bound_joules"]) - 1
        print(f"{row['profile']} within {deadline} s: {excess:.2%} above the bound")
        assert excess <= 0.006
        assert [result["plan"]["seconds"], result["plan"]["joules"]] == pytest.approx(
            [seconds, joules]
        )


@pytest.mark.parametrize("schedule", ["1f1b", "gpipe", "interleaved"])
def test_the_bound_and_the_frontier_are_the_linear_programs_optimum(machine, schedule):
    for seed in range(4):
        profile = random_profile(machine, seed, stages=4 + 2 * (seed % 2), clocks=6)
        options = "--schedule", schedule, "--microbatches", 6 if seed % 2 else 2 + seed
        result = plan(machine, *options)
        assert result["plan"]["seconds"] <= result["highest_clocks"]["seconds"]
        assert result["plan"]["joules"] < result["highest_clocks"]["joules"]
        corner = random.Random(seed).choice(result["frontier"])
        assert corner["joules"] == pytest.approx(
            linear_optimum(profile, orders_of(result), corner["seconds"] + 1e-9)
        )
        for factor in (1.013, 1.2, 3):
            deadline = round(factor * result["frontier"][0]["seconds"], 6)
            made = plan(machine, *options, "--deadline", deadline)
            assert made["plan"]["least_joules"] == pytest.approx(
                linear_optimum(profile, orders_of(made), deadline)
            )
            assert replay(profile, orders_of(made), clocks_of(made), deadline)[0] <= deadline + 1e-9


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_tiny_plans_are_within_a_hundredth_of_the_best_of_all(machine, seed):
    profile = random_profile(machine, seed, stages=2, clocks=3)
    orders = one_forward_one_backward(2, 2)
    deadline = round(1.1 * plan(machine, "--microbatches", 2)["frontier"][0]["seconds"], 6)
    every = (
        replay(profile, orders, dict(zip(itertools.chain(*orders), clocks, strict=True)), deadline)
        for clocks in itertools.product(profile[0, "forward"], repeat=8)
    )
    best = min(joules for seconds, joules in every if seconds <= deadline)
    planned = plan(machine, "--microbatches", 2, "--deadline", deadline)["plan"]
    assert planned["least_joules"] <= best + 1e-6 <= planned["joules"] + 2e-6 <= 1.01 * best


def write_order(machine, orders):
    rows = [
        f"{gpu},{stage},{kind},{n}\n"
        for gpu, order in enumerate(orders)
        for stage, kind, n in order
    ]
    return machine.write("order.csv", "gpu,stage,instruction,microbatch\n" + "".join(rows))


def test_schedules_have_their_orders_and_a_file_gives_any(machine):
    random_profile(machine, 0, stages=4, clocks=4)
    result = plan(machine, "--microbatches", 5, "--plot", "plan.svg")
    assert orders_of(result) == one_forward_one_backward(4, 5)
    assert plan(machine, "--order", write_order(machine, orders_of(result))) == result
    assert (machine.folder / "plan.svg").stat().st_size > 10_000
    last = orders_of(plan(machine, "--microbatches", 2, "--schedule", "interleaved"))[1]
    assert (
        " ".join(f"{stage}{kind[0]}{n}" for stage, kind, n in last)
        == "1f0 1f1 3f0 3b0 3f1 3b1 1b0 1b1"
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda order: order[:-1], "lacks the backward of microbatch 1 at stage 0"),
        (lambda order: order + order[:1], "twice"),
        (lambda order: order[::-1], "would wait for ever"),
        (lambda order: [*order, (2, "forward", 0)], "no stage 2"),
    ],
)
def test_an_order_that_cannot_run_is_refused(machine, change, message):
    random_profile(machine, 0, stages=2, clocks=2)
    first, second = one_forward_one_backward(2, 2)
    order = write_order(machine, [change(first), second])
    assert message in machine.refusal(
        "plan", "profile.csv", "--blocking-watts", 1, "--order", order
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2,forward,900,1,1\n2,backward,900,1,1", "no row for the forward of stage 1"),
        ("0,forward,800,-1,1", "line 4"),
        ("0,forward,800,1,much", "line 4"),
        ("0,sideways,800,1,1", "line 4"),
        ("0,forward,900,2,1", "repeats"),
        ("", "The least possible time is 6.000000 s"),
    ],
)
def test_a_bad_profile_names_its_row_and_a_hopeless_deadline_the_least_time(machine, rows, message):
    machine.write("profile.csv", f"{HEADER}0,forward,900,1,100\n0,backward,900,2,200\n{rows}\n")
    options = "--blocking-watts", 1, "--microbatches", 2, "--deadline", "5.9s"
    assert message in machine.refusal("plan", "profile.csv", *options)


def test_a_blocking_power_above_that_of_all_work_is_doubted(machine):
    rows = "stage,instruction,frequency,time,energy\n0,forward,1,1,90\n0,backward,1,1,80\n"
    plan = ["plan", machine.write("profile.csv", rows), "--microbatches=2", "--blocking-watts"]
    assert "probably wrong" in machine.call(*plan, 91).stderr
    assert not machine.call(*plan, 89).stderr
