"""Fake GPUs that answer as real machines did."""

import tarfile
from xml.etree import ElementTree

from fakes.gpus import Gpu

ARCHITECTURES = {"Turing": 6, "Ampere": 7, "Hopper": 9, "Blackwell": 10}


def watts_in(card, section, field):
    number = card.findtext(f"{section}_power_readings/{field}").split()[0]
    return None if number == "N/A" else float(number)


def gpus_of(path):
    """From the output of `nvidia-smi -q -x`."""
    gpus = []
    for card in ElementTree.parse(path).findall("gpu"):
        watts = watts_in(card, "gpu", "instant_power_draw")
        module = watts_in(card, "module", "instant_power_draw")
        gpu = Gpu(
            name=card.findtext("product_name"),
            architecture=ARCHITECTURES[card.findtext("product_architecture")],
            serial=card.findtext("serial"),
            bus=int(card.get("id").split(":")[1], 16),
            minor=int(card.findtext("minor_number")),
            utilization=int(card.findtext("utilization/gpu_util").split()[0]),
            watts=watts,
            module_watts=module - watts if module else 0,
            limit_watts=watts_in(card, "gpu", "current_power_limit"),
            most_watts=watts_in(card, "gpu", "max_power_limit"),
            lacks="" if watts_in(card, "gpu", "average_power_draw") else "average",
        )
        gpus.append(gpu)
    return gpus


def cards_in(archive):
    """For each captured machine, the files below its class/drm."""
    machines = {}
    with tarfile.open(archive) as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            _, name, path = member.name.removeprefix("./").split("/", 2)
            machines.setdefault(name, {})[path] = tar.extractfile(member).read()
    return machines
