"""Small logs of our own making, in the layouts of loggers of power. Each lasts 4 s."""


def _lines(head, row, seconds=range(5)):
    return head + "".join(row(second) + "\n" for second in seconds)


# Its last rows repeat the headings, and name the sensors.
_HWINFO = (
    'Date,Time,"CPU Package [°C]","CPU Package Power [W]","IA Cores Power [W]",'
    '"PL1 Power Limit [W]","GPU Power [W]","GPU 8-pin #1 Input Power [W]","Total GPU Power [% of TDP]",\n'  # noqa: E501
)
HWINFO = (
    _lines(_HWINFO, lambda s: f"14.3.2024,12:0:{s}.250,61,30.5,20.5,125.0,200.25,90.5,63.1,")
    + _HWINFO
    + ',,"CPU [#0]","CPU [#0]","CPU [#0]","CPU [#0]","GPU [#0]","GPU [#0]","GPU [#0]",\n'
)

GPU_Z = _lines(
    "        Date        , GPU Clock [MHz] , GPU Load [%] , Board Power Draw [W] ,"
    " GPU Chip Power Draw [W] , PCIe Slot Power [W] , Power Consumption (%) [% TDP] ,\n",
    lambda s: f"2024-03-14 12:00:0{s} ,  1800.0 ,   97 ,   200.5 ,   120.5 ,   40.5 ,   62.7 ,",
)

ENERGIBRIDGE = _lines(
    "Delta,Time,CPU_FREQUENCY_0,CPU_USAGE_0,DRAM_ENERGY (J),GPU0_POWER (mWatts),"
    "PACKAGE_ENERGY (J),PP0_ENERGY (J),TOTAL_MEMORY\n",
    lambda s: (
        f"{1000 * (s > 0)},{1710417600000 + 1000 * s},2400,12.5,{70.5 + 2 * s},50000,"
        f"{9000.5 + 30 * s},{400.5 + 20 * s},8000000000"
    ),
)

POWER_GADGET = _lines(
    "System Time,RDTSC,Elapsed Time (sec), CPU Utilization(%),Processor Power_0(Watt),"
    "Cumulative Processor Energy_0(Joules),Cumulative Processor Energy_0(mWh),IA Power_0(Watt),"
    "DRAM Power_0(Watt),Cumulative DRAM Energy_0(Joules),Package PL1_0(Watt),"
    "Package PL4_0(Watt),Platform PsysPL1_0(Watt)\n",
    lambda s: (
        f"12:00:0{s}:250,{s}000000,{s}.00,20,36.0,{36 * s}.0,{10 * s}.0,20.0,2.0,{2 * s}.0,45.0,"
        "178.0,90.0"
    ),
    range(1, 5),
) + ("\nTotal Elapsed Time (sec) = 4.000000\nCumulative Processor Energy_0 (Joules) = 144.000000\n")

POWERJOULAR = _lines(
    "Date,CPU Utilization,Total Power,CPU Power,GPU Power\n",
    lambda s: f"2024-03-14 12:00:0{s},0.25,130.75,30.5,100.25",
)

WALL_METER = _lines(
    "Time,Voltage (V),Current (A),Active power (W),Apparent power (VA),Power factor,Energy (kWh)\n",
    lambda s: f"2024-03-14T12:00:0{s},230.1,1.2,250.5,276.1,0.91,12.34",
)

ROW_PER_DEVICE = _lines(
    "timestamp,device,power_w\n",
    lambda s: "\n".join(
        f"{1710417600 + s},{device}" for device in ("cpu,30.5", "gpu0,100.25", "total,130.75")
    ),
)

DCGM = _lines(
    "#Entity   POWER        TMPTR\nID        W            C\n",
    lambda s: "GPU 0     250.500      61\nGPU 1     100.250      35",
)

# An AGX Orin has no rail for its input, and VIN_SYS_5V0 feeds VDDQ_VDD2_1V8AO.
TEGRASTATS = _lines(
    "",
    lambda s: (
        f"03-14-2024 12:00:0{s} RAM 3000/30536MB (lfb 5x4MB) SWAP 0/15268MB (cached 0MB) "
        "CPU [9%@729,off] GR3D_FREQ 0% CPU@45.5C VDD_GPU_SOC 8000mW/7000mW "
        "VDD_CPU_CV 2000mW/1500mW VIN_SYS_5V0 4000mW/3900mW VDDQ_VDD2_1V8AO 500mW/500mW"
    ),
)

POWERMETRICS = _lines(
    "Machine model: Mac14,2\nOS version: 23D60\n\n",
    lambda s: (
        f"*** Sampled system activity (Thu Mar 14 12:00:0{s} 2024 +0100) (1000.00ms elapsed) ***\n"
        "\n**** Processor usage ****\n\nCPU Power: 4000 mW\nGPU Power: 2000 mW\nANE Power: 500 mW\n"
        "Combined Power (CPU + GPU + ANE): 6500 mW\n\n**** GPU usage ****\n\nGPU Power: 1990 mW\n"
    ),
    range(1, 5),
)

PERF_INTERVALS = _lines(
    "#           time             counts unit events\n",
    lambda s: "\n".join(
        f"     {s}.000000000     {joules:>12} Joules power/energy-{part}/"
        for part, joules in (("pkg", "30.50"), ("cores", "20.50"), ("ram", "2.25"))
    ),
    range(1, 5),
)

PERF_SOCKETS = _lines(
    "",
    lambda s: "\n".join(
        f"{s}.000000000,S{socket},1,{joules},Joules,power/energy-pkg/,1000000000,100.00,,"
        for socket, joules in enumerate(("30.50", "10.25"))
    ),
    range(1, 5),
)

TURBOSTAT = _lines(
    "",
    lambda s: (
        "Time_Of_Day_Seconds\tPackage\tBusy%\tPkgWatt\tCorWatt\tRAMWatt\n"
        f"{1710417600 + s}.000100\t-\t50.00\t60.50\t40.50\t4.25\n"
        f"{1710417600 + s}.000050\t0\t50.00\t30.25\t20.25\t2.25\n"
        f"{1710417600 + s}.000100\t1\t50.00\t30.25\t20.25\t2.00"
    ),
    range(1, 5),
)

SPL = _lines(
    "",
    lambda s: (
        f"Time,03-14-2024 12:00:0{s}.000,Watts,250.500000,Volts,230.000000,Amps,1.200000,"
        "PF,0.910000,Mark,testing"
    ),
)
