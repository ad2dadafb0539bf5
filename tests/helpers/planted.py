"""What the analyses must find in the programs of tests/gpu, whether live or from recordings."""

# Worked out by hand from patterns.cu: (sectors, ideal sectors), (wavefronts, bank conflicts).
PATTERNS = {
    "bytes": ((1, 1), (1, 0)),
    "words": ((4, 4), (1, 0)),
    "shifted": ((5, 4), (1, 0)),
    "stride2": ((8, 4), (2, 1)),
    "stride32": ((32, 4), (32, 31)),
    "stride33": ((32, 4), (1, 0)),
    "broadcast": ((1, 1), (1, 0)),
    "few_lanes": ((5, 1), (5, 4)),
    "scattered": ((8, 4), (1, 0)),
    "pairs": ((8, 8), (2, 0)),
    "pairs_stride2": ((16, 8), (4, 2)),
    "pairs_shared": ((4, 4), (1, 0)),
    "pairs_repeated": ((4, 4), (2, 0)),
    "quads": ((16, 16), (4, 0)),
    "quads_shifted": ((17, 16), (4, 0)),
    "quads_stride8": ((32, 16), (32, 28)),
    "quads_broadcast": ((1, 1), (2, 0)),
    "quads_shared": ((16, 8), (4, 2)),
    "quads_repeated": ((4, 4), (4, 0)),
}
GLOBAL = {f"global_{name}": costs[0] for name, costs in PATTERNS.items()}
SHARED = {f"shared_{name}": costs[1] for name, costs in PATTERNS.items()}
SHARED |= {"shared_matrices": (32, 28), "shared_matrices_padded": (4, 0)}

# The kinds of the errors and warnings in each kernel that has any, gravest first.
DEFECTS = {
    ("transposes", "memory"): {
        "transpose_direct": ["uncoalesced"],
        "transpose_tiled": ["bank_conflict"],
    },
    ("pipelines", "tma"): {
        "expects_elements": ["byte_mismatch"],
        "expects_too_much": ["byte_mismatch"],
        "misses_the_tensor": ["outside_tensor"],
        "loads_twice": ["loaded_twice"],
    },
    ("pipelines", "mma"): {
        "refills_early": ["refilled_early"],
        "stores_early": ["refilled_early"],
        "releases_early": ["released_early"],
    },
    ("nans", "first_nan"): {
        "softmax_naive": ["infinity", "nan"],
        "overwrites_its_input": ["infinity"],
        "doubles": ["infinity"],
        "narrows_a_double": ["infinity"],
        "packs_halves": ["infinity"],
        "multiplies_halves": ["infinity"],
        "multiplies_bfloats": ["infinity"],
        "takes_a_root": ["nan"],
        "overflows_often": ["infinity"],
        "masks_a_whole_row": ["nan"],
        "sigmoid_before_a_nan": ["nan", "infinity"],
    },
}

# The error that each further kernel of nans.cu leads with, where its stores are traced.
STORED_NANS = {
    "takes_a_logarithm": ("nan", "FFMA"),
    "logarithm_of_zero": ("infinity", "FSEL"),
    "double_logarithm_of_zero": ("infinity", "FSEL"),
    "power_of_a_negative": ("nan", "FSEL"),
    "power_overflows": ("infinity", "F"),
    "divides_by_zero": ("infinity", "MUFU.RCP"),
    "adds_atomically": ("infinity", "FMUL"),
    "stores_eight_bits": ("nan", "MUFU.RSQ"),
    "stores_for_another_warp": ("infinity", "FMUL"),
    "overflows_in_an_mma": ("infinity", "HMMA"),
    "overflows_in_a_crowd": ("infinity", "F"),
}


def assert_stored_nans(reports):
    """Of every kernel in nans.cu."""
    found = defects(reports)
    for kernel, (kind, mnemonic) in STORED_NANS.items():
        first = reports[kernel]["findings"][0]
        assert (first["severity"], first["kind"]) == ("error", kind), kernel
        assert mnemonic in first["sass"], kernel
        del found[kernel]
    assert found == DEFECTS["nans", "first_nan"]
    assert [each["kind"] for each in reports["only_passes_on"]["findings"]] == ["passed_on"]
    assert "None is stored" in reports["sigmoid_overflows"]["findings"][0]["message"]


def defects(reports):
    kinds = {
        kernel: [each["kind"] for each in report["findings"] if each["severity"] != "note"]
        for kernel, report in reports.items()
    }
    return {kernel: found for kernel, found in kinds.items() if found}


def assert_worked_values(reports):
    for kernel, cost in GLOBAL.items():
        found = {
            each["operation"]: (each["sectors"], each["ideal_sectors"])
            for each in reports[kernel]["findings"]
        }
        assert found == {"load": cost, "store": cost}, kernel
    for kernel, cost in SHARED.items():
        shared = reports[kernel]["shared"]
        assert (shared["wavefronts"], shared["bank_conflicts"]) == cost, kernel
