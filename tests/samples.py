"""Small files of our own making, in the layouts of other tools, with known energy."""

import json
from datetime import datetime, timedelta, timezone

NOON = datetime(2024, 3, 14, 12)

# 250 W on GPU 0 and 100 W on GPU 1, for 4 s.
DMON = "".join(
    "#Date       Time        gpu    pwr  gtemp  mtemp     sm    mem   mclk   pclk     fb\n"
    "#YYYYMMDD   HH:MM:SS    Idx      W      C      C      %      %    MHz    MHz     MB\n"
    * (second % 3 == 0)
    + f" 20240314   12:00:0{second}    0    250     61      -     97     40   1593   1410   2048\n"
    f" 20240314   12:00:0{second}    1    100     35      -      0      0   1593    210      4\n"
    for second in range(5)
)

AMD_SMI = "timestamp,gpu,socket_power,gfx_voltage,gfx_0_clk,hotspot\n" + "".join(
    f"{1710417600 + second},{gpu},{watts},N/A,1700,61\n"
    for second in range(5)
    for gpu, watts in enumerate((250, 100))
)


def smi_table(second, watts=("250W", "100W")):
    cards = "".join(
        f"|   {gpu}  Tesla V100-SXM2...  On   | 00000000:{gpu}A:00.0 Off |                    0 |\n"
        f"| N/A   61C    P0   {power:>4} / 300W |   2048MiB / 16160MiB |     97%      Default |\n"
        "|                               |                      |                  N/A |\n"
        "+-------------------------------+----------------------+----------------------+\n"
        for gpu, power in enumerate(watts)
    )
    return (
        f"Thu Mar 14 12:00:0{second} 2024       \n"
        "+-----------------------------------------------------------------------------+\n"
        "| NVIDIA-SMI 525.60.13    Driver Version: 525.60.13    CUDA Version: 12.0     |\n"
        "| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |\n"
        "| Fan  Temp  Perf  Pwr:Usage/Cap|         Memory-Usage | GPU-Util  Compute M. |\n"
        f"|===============================+======================+======================|\n{cards}\n"
        "|    0   N/A  N/A      4242      C   python a | b / c | 9W / 1W      2044MiB |\n"
    )


SMI_TABLES = "".join(map(smi_table, range(5)))

# An epoch of 1,000 J holds two steps; 200 J follow.
ZEUS = """start_time,window_name,elapsed_time,gpu0_energy,gpu2_energy
1710417601.5,step,1.5,250.5,50.25
1710417603.0,step,1.5,349.5,49.75
1710417600.0,epoch,5.0,800.0,200.0
1710417605.0,eval,2.0,150.0,50.0
"""

# In Wh. The first row has 36 + 72 J measured and 3.6 J of RAM; the second has twice that.
EA2P = """Project Name,Datetime,core,uncore,psys,package-0,GPU 0,dram,CPU Time [s],Package,Algorithm,Algorithm's parameters
demo,03/14/2024 12:00:02,0.006,0.0005,0.05,0.01,0.02,0.001,2.0,torch,fit,"lr=1, n=2"
demo,03/14/2024 12:30:00,0.012,0.0010,0.10,0.02,0.04,0.002,4.0,torch,predict,
"""  # noqa: E501

EA2P_MPI = """Project Name,Datetime,package 0,GPU 0,CPU Time [s],Rank,Package,Algorithm,Algorithm's parameters
demo,03/14/2024 12:00:02,0.01,0.02,2.0,0,mpi,solve,
,,0.01,0.02,2.0,1,,,
,,0.02,0.04,2.0,2,,,
,,0.02,0.04,2.0,3,,,
,,0.06,0.12,8.0,Total,,,
"""  # noqa: E501

# The model has 10 J forward and 14 J backward, and the loss 1.5 J. relu runs twice in a pass.
GATORCH = """,conv_forward,conv_backward,relu_forward,relu_backward,Net_forward,Net_backward,loss_forward,loss_backward
0,2.5,4.0,0.25,,4.0,6.0,0.5,0.25
1,3.5,5.0,0.25,,6.0,8.0,0.5,0.25
2,,,0.5,,,,,
3,,,0.5,,,,,
"""  # noqa: E501

_TRACKED = {
    "timestamp": "2024-03-14T12:00:10",
    "project_name": "demo",
    "run_id": "a",
    "duration": 10.0,
    "emissions": 0.5,
    "cpu_energy": 0.0003,
    "gpu_energy": 0.0012,
    "ram_energy": 0.00003,
    "energy_consumed": 0.00153,
    "region": "",
    "cloud_provider": "",
    "cpu_model": "Fake CPU",
    "gpu_count": 1,
    "gpu_model": "1 x Fake GPU",
    "on_cloud": "N",
    "pue": 1.5,
    "wue": 0.0,
}


def codecarbon(*rows, first=(), without=()):
    """Each row is 2,880 J of GPU, 720 of CPU and 72 of RAM, times its `scale`."""
    names = [name for name in (*first, *_TRACKED) if name not in without]
    lines = [",".join(names)]
    for row in rows:
        scaled = {k: v * row.get("scale", 1) for k, v in _TRACKED.items() if "energy" in k}
        lines.append(",".join(str((_TRACKED | scaled | row)[name]) for name in names))
    return "\n".join(lines) + "\n"


CODECARBON = codecarbon(
    {"scale": 0.5, "duration": 5.0, "timestamp": "2024-03-14T12:00:05"},
    {},
    {"run_id": "b", "timestamp": "2024-03-15T08:00:00", "scale": 2, "project_name": "other"},
)


def pygpuenergy(zone_hours=0, seconds=8, start=2):
    """The log, records and t0 of 100 W, with 300 W for 3 s from `start`."""
    log = (
        "timestamp, utilization.gpu [%], pstate, temperature.gpu, clocks.current.sm [MHz], "
        "power.draw [W], power.draw.instant [W]\n"
    )
    for step in range(seconds * 10 + 1):
        watts = 300 if start * 10 < step <= (start + 3) * 10 else 100
        time = (NOON + timedelta(seconds=step / 10)).strftime("%Y/%m/%d %H:%M:%S.%f")[:-3]
        log += f"{time}, {watts // 3 - 33}, P0, 40, 1410, {watts}.00, {watts}.00\n"
    offset = start - 3600 * zone_hours
    records = [{"type": "region", "name": "fit", "start_offset": offset, "end_offset": offset + 3}]
    return log, json.dumps(records, indent=2), str(NOON.replace(tzinfo=timezone.utc).timestamp())


GRID = """Datetime (UTC),Country,Zone id,Carbon intensity gCO₂eq/kWh (direct),Carbon intensity gCO₂eq/kWh (Life cycle)
2024-03-14 10:00:00,Nowhere,NW,10.5,50.5
2024-03-14 11:00:00,Nowhere,NW,20.5,100.0
2024-03-14 12:00:00,Nowhere,NW,30.5,400.0
"""  # noqa: E501
