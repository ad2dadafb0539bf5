"""The ways in which the set is traced: every mode and every analysis is in one of them."""

# The host works through every record of these analyses, so they take a few whole clusters.
FEW_BLOCKS = {"ctas": "0-3"}

MODES = {
    "reg_trace": {"instrument": "reg_trace"},
    "first_nan": {"instrument": "nan_trace,nan_store_trace", "analysis": "first_nan"},
    # Of its three runs, the first two sample a large launch, and the last is light.
    "check": {"checks": "nan,race,hang,fault,memory"},
    "bounds": {"instrument": "bounds_trace", "analysis": "bounds"},
    "opcode_only": {"instrument": "opcode_only"},
    "data_race": {"instrument": "race_trace", "analysis": "data_race", **FEW_BLOCKS},
    "mem_value_trace": {"instrument": "mem_value_trace"},
    "instr_profile": {"analysis": "instr_profile"},
    "deadlock_detection": {"analysis": "deadlock_detection", **FEW_BLOCKS},
    "random_delay": {"instrument": "random_delay", "analysis": "random_delay", "delay_ns": 500},
    "timeline": {"instrument": "gpu_time", "analysis": "timeline"},
    "memory": {"instrument": "mem_addr_trace", "analysis": "memory"},
    "mma": {"instrument": "operand_trace", "analysis": "mma", **FEW_BLOCKS},
    "tma": {"instrument": "tma_trace", "analysis": "tma"},
    # Alone, the histogram leaves kernels that read no clock untraced.
    "flight_recorder": {"analysis": "flight_recorder,proton_instr_histogram", **FEW_BLOCKS},
    # Last, because a kernel that it hangs slows all other processes.
    "torture": {"torture": 1},
}

QUIET = {"trace_format": "none", "dump_cubin": 0, "cpu_callstack": 0}


def variables_of(mode):
    return {f"CUTRACER_{name.upper()}": str(value) for name, value in (QUIET | MODES[mode]).items()}
