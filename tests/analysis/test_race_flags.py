"""data_race on locks, flags and barriers in memory, under any timing and order of records."""

import json

import pytest

import toy_gpu

DATA, COUNT, FLAG, OTHER, SLOTS = 0, 32, 64, 96, 128
FENCE, BLOCK_FENCE, BARRIER = ("fence",), ("block_fence",), ("barrier",)


@pytest.fixture(params=range(4))
def verdicts(request, cli):
    """What each race lacks, and the kinds of other findings but for the harmless ones."""

    def judge(thread, blocks, **options):
        trace = cli.write("toy.ndjson", toy_gpu.run(thread, blocks, request.param, **options))
        report = json.loads(cli.run("analyze", "data-race", trace, "--format", "json").stdout)
        assert report["accesses"] > 0
        found = {each.get("missing", each["kind"]) for each in report["findings"]}
        return found - {"polling", "same_value"}

    return judge


def update(address=DATA, prefix=""):
    value = yield f"{prefix}load", address
    yield f"{prefix}store", address, value + 1


def wait_for(address, value, how="poll"):
    while (yield how, address) != value:
        pass


def swap_lock(body, lock=FLAG):
    while (yield "swap", lock, 0, 1):
        pass
    yield from body
    yield "blind_exchange", lock, 0


def exchange_lock(body):
    while (yield "exchange", FLAG, 1):
        yield from wait_for(FLAG, 0)
    yield from body
    yield "volatile_store", FLAG, 0


def ticket_lock(body):
    ticket = yield "add", COUNT, 1
    yield from wait_for(FLAG, ticket)
    yield from body
    yield "volatile_store", FLAG, ticket + 1


def counting_ticket_lock(body):
    yield from wait_for(FLAG, (yield "add", COUNT, 1))
    yield from body
    yield "blind_add", FLAG, 1


def fenced(body, before=FENCE, after=FENCE):
    if before:
        yield before
    yield from body
    if after:
        yield after


LOCKS = [swap_lock, exchange_lock, ticket_lock, counting_ticket_lock]


@pytest.mark.parametrize("lock", LOCKS)
@pytest.mark.parametrize(("blocks", "warps", "rounds"), [(2, 1, 1), (24, 1, 1), (3, 2, 8)])
def test_a_lock_orders_its_holders(verdicts, lock, blocks, warps, rounds):
    def thread(_):
        for _ in range(rounds):
            yield from lock(fenced(update()))

    assert verdicts(thread, blocks, warps=warps) == set()


@pytest.mark.parametrize("lock", LOCKS)
@pytest.mark.parametrize(
    ("before", "after", "missing"),
    [
        (None, FENCE, "acquire_fence"),
        (BLOCK_FENCE, FENCE, "acquire_fence"),
        (FENCE, None, "device_fence"),
        (FENCE, BLOCK_FENCE, "device_fence"),
    ],
)
def test_a_lock_needs_both_fences(verdicts, lock, before, after, missing):
    assert verdicts(lambda _: lock(fenced(update(), before, after)), 5) == {missing}


def test_one_holder_without_a_fence_races_even_if_it_was_first(verdicts):
    def thread(warp):
        return swap_lock(fenced(update(), before=FENCE if warp else None))

    assert verdicts(thread, 3) == {"acquire_fence"}


def test_two_locks_exclude_nothing(verdicts):
    def thread(warp):
        for _ in range(3):
            yield from swap_lock(fenced(update()), [FLAG, OTHER][warp % 2])

    assert verdicts(thread, 4) == {"device_fence"}


def test_one_of_two_nested_locks_is_enough(verdicts):
    def thread(warp):
        inner = swap_lock(fenced(update()), OTHER)
        return swap_lock(inner) if warp % 2 else inner

    assert verdicts(thread, 6) == set()


def test_one_warp_holds_a_lock_for_its_block(verdicts):
    def work(warp):
        yield BARRIER
        yield from update(SLOTS + 4 * (warp % 3))
        yield BARRIER

    assert verdicts(lambda w: work(w) if w % 3 else swap_lock(fenced(work(w))), 4, warps=3) == set()


def test_data_handed_over_under_a_lock_is_not_called_a_race(verdicts):
    def hand_over(warp, full):
        full.append((yield "load", COUNT) if warp else (yield "store", COUNT, 1))

    def thread(warp):
        full = []
        if not warp:
            yield "store", DATA, 7
        while not full or (warp and not full[-1]):
            yield from swap_lock(fenced(hand_over(warp, full)))
        if warp:
            yield "load", DATA

    assert verdicts(thread, 2) == {"unknown"}


def flipping_barrier(warp, blocks, _):
    old = yield "add", FLAG, 1 if warp else 2**31 - (blocks - 1)
    while not ((yield "poll", FLAG) ^ old) >> 31:
        pass


def counting_barrier(_, blocks, phase):
    yield "blind_add", FLAG, 1
    while (yield "poll", FLAG) < blocks * (phase + 1):
        pass


def sense_barrier(_, blocks, phase, reset="volatile_store"):
    if (yield "add", COUNT, 1) == blocks - 1:
        yield reset, COUNT, 0
        yield FENCE
        yield "volatile_store", FLAG, ~phase & 1
    else:
        yield from wait_for(FLAG, ~phase & 1)


def plainly_reset_barrier(*arguments):
    return sense_barrier(*arguments, reset="store")


def wrapping_barrier(_, blocks, phase):
    if (yield "increment", COUNT, blocks - 1) == blocks - 1:
        yield FENCE
        yield "blind_add", FLAG, 1
    yield from wait_for(FLAG, phase + 1)


def exchanges(barrier, blocks, skips_second=False):
    def thread(warp):
        for phase in range(0, 6, 2):
            yield "store", SLOTS + 4 * warp, phase
            yield from fenced(barrier(warp, blocks, phase // 2 if skips_second else phase))
            yield "load", SLOTS + 4 * ((warp + 1) % blocks)
            if not skips_second:
                yield from fenced(barrier(warp, blocks, phase + 1))

    return thread


BARRIERS = [flipping_barrier, counting_barrier, sense_barrier, wrapping_barrier]


@pytest.mark.parametrize("barrier", [*BARRIERS, plainly_reset_barrier])
@pytest.mark.parametrize("blocks", [2, 3, 12])
def test_a_grid_barrier_can_be_used_again(verdicts, barrier, blocks):
    assert verdicts(exchanges(barrier, blocks), blocks) == set()


@pytest.mark.parametrize("barrier", BARRIERS)
def test_a_grid_barrier_too_few_is_a_race(verdicts, barrier):
    assert verdicts(exchanges(barrier, 5, skips_second=True), 5) == {"device_fence"}


def test_a_barrier_may_start_where_another_launch_left_it(verdicts):
    assert verdicts(exchanges(flipping_barrier, 4), 4, memory={FLAG: 2**31}) == set()


@pytest.mark.parametrize("barrier", BARRIERS)
def test_blocks_that_are_left_out_cause_no_race(verdicts, barrier):
    assert verdicts(exchanges(barrier, 8), 8, traced={0, 1, 2}) <= {"unknown", "no_acquire"}


@pytest.mark.parametrize("write", ["volatile_store", "blind_exchange", "exchange"])
def test_a_flag_goes_back_and_forth(verdicts, write):
    def thread(warp):
        for _ in range(6):
            yield from wait_for(FLAG, warp)
            yield from fenced(update())
            yield write, FLAG, 1 - warp

    assert verdicts(thread, 2) == set()


@pytest.mark.parametrize(("relay", "found"), [(FENCE, set()), (BLOCK_FENCE, {"device_fence"})])
def test_order_is_handed_along_a_chain_of_flags(verdicts, relay, found):
    def thread(warp):
        if warp:
            yield from wait_for(SLOTS + warp, 1, "acquire")
        if warp in (0, 5):
            yield from update()
        yield relay if warp == 3 else FENCE
        yield "volatile_store", SLOTS + warp + 1, 1

    assert verdicts(thread, 6) == found


@pytest.mark.parametrize(("before", "found"), [(0, set()), (1, {"device_fence"})])
def test_a_flag_that_was_set_already_orders_nothing(verdicts, before, found):
    def thread(warp):
        if warp:
            while not (yield "add", FLAG, 0):
                pass
        yield from fenced(update())
        if not warp:
            yield "exchange", FLAG, 1

    assert verdicts(thread, 2, memory={FLAG: before}) == found


@pytest.mark.parametrize(("last", "found"), [(19, set()), (10, {"device_fence"})])
def test_only_the_last_ticket_may_clear_the_counter(verdicts, last, found):
    def thread(_):
        ticket = yield "add", COUNT, 1
        if ticket == last and not cleared:
            cleared.append(True)
            yield "store", COUNT, 1000

    cleared = []
    assert verdicts(thread, 20) == found


@pytest.mark.parametrize(
    ("load", "fence", "found"),
    [
        ("load", FENCE, set()),
        ("load", ("release",), {"acquire_fence"}),
        ("volatile_load", BLOCK_FENCE, {"no_acquire"}),
    ],
)
def test_a_reader_needs_a_fence_unless_it_goes_past_the_cache(verdicts, load, fence, found):
    def thread(warp):
        if warp:
            yield from wait_for(FLAG, 1)
            yield fence
            yield load, DATA
        else:
            yield from fenced(update())
            yield "blind_exchange", FLAG, 1

    assert verdicts(thread, 2) == found


@pytest.mark.parametrize(
    ("width", "skipped", "found"),
    [("", None, "no_acquire"), ("wide_", None, "no_acquire"), ("", 0, "device_fence")],
)
def test_the_first_values_of_volatile_data_mislead_no_flag(verdicts, width, skipped, found):
    """Each block solves a row from those above it, and one result equals what it replaces."""

    def thread(row):
        own = {}
        for word in range(SLOTS + 8 * row, SLOTS + 8 * row + 8, 2):
            own[word] = yield f"{width}volatile_load", word
        for above in range(row):
            while (yield "poll", FLAG) < 10 + above:
                pass
            yield f"{width}volatile_load", SLOTS + 8 * above + 2
        for word, value in own.items():
            yield f"{width}volatile_store", word, value + word % 8
        if row != skipped:
            yield FENCE
        yield "volatile_store", FLAG, 10 + row

    memory = {FLAG: 9} | {SLOTS + i: 1000 * (i + 1) for i in range(32)}
    assert verdicts(thread, 4, memory=memory) | {"no_acquire"} == {found, "no_acquire"}


@pytest.mark.parametrize(("awaited", "found"), [(2, set()), (1, {"device_fence"})])
def test_one_loop_may_wait_for_several_flags(verdicts, awaited, found):
    def thread(warp):
        if warp < 2:
            yield from fenced(update(SLOTS + warp))
            yield "volatile_store", FLAG + warp, 1
            return
        while not all([(yield "acquire", FLAG), (yield "acquire", FLAG + awaited - 1)]):
            pass
        yield "load", SLOTS
        yield "load", SLOTS + 1

    assert verdicts(thread, 4) == found


def test_volatile_data_races_unless_it_is_locked(verdicts):
    assert verdicts(lambda _: update(prefix="volatile_"), 4) == {"device_fence"}
    assert verdicts(lambda _: swap_lock(fenced(update(prefix="volatile_"))), 4) == set()


@pytest.mark.parametrize("blocks", [21, 200])
@pytest.mark.parametrize(("stray", "found"), [(None, set()), (0, {"device_fence"})])
@pytest.mark.parametrize("use", [("load", DATA), ("blind_add", DATA, 1), ("store", DATA, 5)])
def test_one_unordered_block_among_many_is_found(verdicts, blocks, stray, found, use):
    def thread(warp):
        if warp == blocks - 1:
            yield from wait_for(COUNT, blocks - 1 - (stray is not None), "acquire")
            yield "store", DATA, 1
        else:
            yield use
            if warp != stray:
                yield FENCE
                yield "add", COUNT, 1

    assert verdicts(thread, blocks) == found


@pytest.mark.parametrize(("stray", "found"), [(None, set()), (0, {"block_barrier"})])
@pytest.mark.parametrize("use", [("load",), ("blind_add", 1)])
def test_one_unordered_warp_among_many_is_found(verdicts, stray, found, use):
    def thread(warp):
        for word in [0] if warp == 0 else [1, 2, 3] * 3:
            yield use[0], DATA + word, *use[1:]
        if stray is None:
            yield BARRIER
        if warp == 31:
            yield "store", DATA, 1

    assert verdicts(thread, 1, warps=32) == found


@pytest.fixture
def gate(cli):
    def run(thread, blocks, status, **options):
        trace = cli.write("toy.ndjson", toy_gpu.run(thread, blocks, seed=0, **options))
        return cli.run("analyze", "data-race", trace, "--error-exitcode", 3, status=status).stdout

    return run


@pytest.mark.parametrize("lock", [swap_lock, exchange_lock, ticket_lock])
@pytest.mark.parametrize(("stray", "status"), [(None, 0), (0, 3)])
def test_a_lock_may_have_many_holders(gate, lock, stray, status):
    def thread(warp):
        if warp == stray:
            yield "load", DATA
        for _ in range(0 if warp == stray else 500):
            yield from lock(fenced(update()))

    assert "unknown" not in gate(thread, 4, status)


def test_lines_without_a_manifest_pass_a_gate_only_if_every_thread_exits(cli):
    def thread(warp):
        yield "store", DATA + warp, 1

    lines = toy_gpu.run(thread, 3, seed=0)
    for kept, status in (lines, 0), (lines[:-1], 3), (lines[:-3], 3):
        trace = cli.write("toy.ndjson", kept)
        cli.run("analyze", "data-race", trace, "--error-exitcode", 3, status=status)


def test_a_rival_of_forgotten_readers_leaves_the_launch_unchecked(gate):
    def thread(warp):
        yield ("store", DATA, 1) if warp == 99 else ("load", DATA)

    assert "Not all of this launch was checked" in gate(thread, 100, 3, weak_only=True)


def test_forgetting_readers_harms_no_neighbour_of_their_word(gate):
    def thread(_):
        yield "load", DATA
        yield "store", DATA + 1, 7

    gate(thread, 300, 0, weak_only=True)
