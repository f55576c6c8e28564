"""Real launchers. Each job has a network of its own, with nothing in it but loopback."""

import os
import sys

import pytest

from fakes.hosts import LOCAL_RANKS, WORKER, Host
from fakes.sysfs import Sysfs
from harness import near, needs_program, needs_root

RECORD = "joulemark run -o out --no-estimates"
WORK = f"{sys.executable} -S worker.py {' '.join(LOCAL_RANKS)}"

SLURM_CONF = """
ClusterName=test
SlurmctldHost=node(127.0.0.1)
AuthType=auth/none
CredType=cred/none
SlurmUser=root
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
SlurmdParameters=config_overrides
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
NodeName=node NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=node Default=YES
"""


@pytest.fixture
def hosts():
    with Sysfs() as first, Sysfs() as second:
        yield [Host("north", first, 0, 2), Host("south", second, 2, 2)]


def launch(machine, script):
    machine.write("worker.py", WORKER)
    # Some resolvers give no address at all unless there is one besides 127.0.0.1.
    network = "ip link set lo up; ip address add 127.0.0.2/8 dev lo"
    isolated = ["--net", "--pid", "--kill-child", "--mount-proc"]
    as_root = ["--map-root-user"] if os.geteuid() else []
    machine.call(*as_root, *isolated, "sh", "-ec", f"{network}; {script}", program="unshare")
    return machine.report("out")


def assert_both_hosts_count_once(result):
    assert result["joules"] == near(4 * 1000 + 2 * 500)
    assert sorted(result.devices) == [
        f"{host}/{device}" for host in ("north", "south") for device in ("cpu:0", "gpu:0", "gpu:1")
    ]
    assert result["complete"]


def places(result):
    return sorted((run["rank"], run["host"]) for run in result["runs"])


@needs_program("ip")
@pytest.mark.parametrize("place", ["inside", "around"])
@pytest.mark.slow
def test_torchrun_on_two_hosts(machine, hosts, place):
    torchrun = f"{sys.executable} -m torch.distributed.run --nnodes 2 --nproc-per-node 2"
    torchrun += " --master-addr 127.0.0.1 --no-python --node-rank"
    form = {
        "inside": f"{torchrun} {{}} {RECORD} -- {WORK}",
        "around": f"{RECORD} --job 7 -- {torchrun} {{}} {WORK}",
    }[place]
    first, second = (f"{host.login()} {form.format(node)}" for node, host in enumerate(hosts))
    result = launch(machine, f"{first} & {second}; wait $!")
    assert_both_hosts_count_once(result)
    if place == "inside":
        assert places(result) == [(0, "north"), (1, "north"), (2, "south"), (3, "south")]


@needs_program("ip")
@needs_program("mpirun.openmpi")
@pytest.mark.slow
def test_mpirun_on_two_hosts(machine, hosts):
    cases = "".join(f'{host.name}) shift; exec {host.login()} sh -c "$*";;' for host in hosts)
    agent = machine.folder / machine.write("agent", f"#!/bin/sh\ncase $1 in {cases} esac")
    agent.chmod(0o755)
    result = launch(
        machine,
        f"mpirun.openmpi --allow-run-as-root --host north:2,south:2 --bind-to none"
        f" --mca plm_rsh_agent {agent} --mca plm_rsh_no_tree_spawn 1 --mca rtc ^hwloc"
        f" --mca oob_tcp_if_include lo {RECORD} -- {WORK}",
    )
    assert_both_hosts_count_once(result)
    assert places(result) == [(0, "north"), (1, "north"), (2, "south"), (3, "south")]


@needs_root
@needs_program("ip")
@needs_program("slurmctld")
@pytest.mark.real_clock
def test_srun_with_four_ranks_counts_the_node_once(machine, sysfs):
    spool = sysfs.folder("slurm", conf=SLURM_CONF.format(folder=sysfs.root / "slurm"))
    machine.variables["SLURM_CONF"] = str(spool / "conf")
    machine.write(
        "cluster",
        f"""slurmctld -D & slurmd -D &
        until sinfo --noheader --states idle | grep -q node; do sleep 0.2; done
        srun --ntasks 4 {RECORD} -- {WORK}""",
    )
    result = launch(machine, f"{Host('node', sysfs, 0, 4).login()} sh -e cluster")
    assert result["joules"] == near(4 * 1000 + 500)
    assert places(result) == [(rank, "node") for rank in range(4)]
    assert result["complete"]
