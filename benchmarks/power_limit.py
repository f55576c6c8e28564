"""How many limits the default search probes on the real curves, and what its choice costs."""

import statistics
import sys
from pathlib import Path

from joulemark.optimize import Cost, PowerLimitSearch

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from fakes.curves import excess, real_curves  # noqa: E402

Curve = dict[int, tuple[float, float]]


def score(curves: list[Curve], eta: float) -> tuple[float, float, float]:
    """The part of the limits that was probed, and the mean and the highest excess cost."""
    probes, excesses = 0, []
    for curve in curves:
        search = PowerLimitSearch(curve, Cost(eta))
        while (limit := search.ask()) is not None:
            seconds, watts = curve[int(limit)]
            search.tell(limit, joules=seconds * watts, seconds=seconds)
        if search.measurements[0].limit != max(curve):
            raise SystemExit("The highest limit was not probed.")
        probes += len(search.measurements)
        excesses.append(excess(curve, search.best, eta))
    return probes / sum(map(len, curves)), statistics.mean(excesses), max(excesses)


def main() -> None:
    curves = real_curves(Path(sys.argv[1]) if sys.argv[1:] else ROOT.parent / "shared/data")
    print("GPU   eta  curves  probed  mean excess  worst")
    for gpu, eta in (("both", 0.5), ("v100", 0.5), ("a40", 0.5), ("both", 1), ("both", 0)):
        chosen = [curve for key, curve in curves.items() if gpu in ("both", key[0])]
        probed, mean, worst = score(chosen, eta)
        print(f"{gpu:<5} {eta:3} {len(chosen):7} {probed:7.1%} {mean:12.2%} {worst:6.1%}")


if __name__ == "__main__":
    main()
