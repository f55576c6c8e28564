"""Simulated hosts, each with a name, sensors and a known load of its own."""

import shlex
import struct

from fakes.gpus import Gpu, boot_time, gpu_environment, uuid_of

# What a rank runs: it has its GPU draw 1,000 J more, in two seconds.
WORKER = """
import os, struct, sys, time
rank = next(os.environ[name] for name in sys.argv[1:] if name in os.environ)
begin = time.clock_gettime(time.CLOCK_BOOTTIME) + 0.2
with open(os.environ["LOADS"].split(":")[int(rank)], "ab") as load:
    load.write(struct.pack("4d", begin, 500.1, begin + 2, 0.1))
time.sleep(2.5)
"""
LOCAL_RANKS = ("LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID")


class Host:
    """At rest, each device draws 0.1 W. The CPU draws 500 J more while the first GPU works."""

    def __init__(self, name, sysfs, first_gpu, gpus):
        self.name = name
        self._loads = [sysfs.write(f"load{index}", b"") for index in range(gpus)]
        cards = [
            Gpu(watts=0.1, load=str(load), uuid=uuid_of(first_gpu + index))
            for index, load in enumerate(self._loads)
        ]
        sysfs.rapl("intel-rapl:0", "package-0")
        sysfs.moving("class/powercap/intel-rapl:0/energy_uj", self._cpu_microjoules)
        self.variables = {
            **gpu_environment(cards),
            "JOULEMARK_SYSFS_ROOT": str(sysfs.root),
            "LOADS": ":".join(map(str, self._loads)),
        }

    def _cpu_microjoules(self, seconds):
        changes = self._loads[0].read_bytes()
        worked = min(max(boot_time() - struct.unpack_from("d", changes)[0], 0), 2) if changes else 0
        return int(1e6 * (1 + 0.1 * seconds + 250 * worked))

    def login(self):
        """The start of a shell command that runs the rest on this host."""
        settings = [f"{name}={value}" for name, value in self.variables.items()]
        rename = f'hostname {self.name} && exec "$@"'
        return shlex.join(["env", *settings, "unshare", "--uts", "sh", "-c", rename, "-"])
