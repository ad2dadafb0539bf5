"""The torture probe's settings, on the stand-in driver. tests/gpu runs the probe itself."""

from rewriting import rewrite

ALONE = {"CUTRACER_TORTURE": "1", "CUTRACER_INSTRUMENT": ""}
LAUNCH = "launch(function(start()))"


def test_it_needs_no_mode_and_leaves_only_a_line_of_the_manifest(traced):
    [launch] = traced.run(LAUNCH, **ALONE)
    [entry] = traced.manifest()
    assert launch["twin"]
    assert (entry["declined"], entry["incomplete"], entry["file"]) == (None, None, None)
    assert not list(traced.folder.glob("kernel_*"))


def test_it_obeys_the_filters(traced):
    [launch] = traced.run(LAUNCH, warns="matched no kernel", KERNEL_FILTERS="another", **ALONE)
    assert not launch["twin"]


def test_a_mode_still_records_beside_it(traced):
    traced.run(LAUNCH, CUTRACER_TORTURE="1")
    traced.assert_all_whole(1)


def test_it_does_not_go_with_counting(traced):
    settings = ALONE | {"CUTRACER_ANALYSIS": "instr_profile"}
    traced.run(LAUNCH, status=1, warns="instr_profile does not run under", **settings)


def test_it_stands_before_every_instruction_that_runs(cli, data):
    [tortured], [traced] = (
        rewrite(cli, data / "proton_add.cubin", modes) for modes in ("torture", "reg_trace")
    )
    assert tortured["probes"] == traced["probes"] > 0
