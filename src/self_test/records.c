#include "self_test/records.h"

#include "trace/tma.h"

#include <inttypes.h>
#include <math.h>

enum {
    MOST_SMS = 1024,
};

#define STORE_MODES                                                                                \
    (BIT(MODE_OPCODE) | BIT(MODE_REG) | BIT(MODE_MEM_ADDR) | BIT(MODE_MEM_VALUE) | BIT(MODE_RACE))

static uint32_t thread_of(const struct record *record, uint32_t lane)
{
    return record->warp * WARP_LANES + lane;
}

static bool check_stored(struct tally *tally, const struct record *record, struct error *err)
{
    FOR_EACH_LANE (lane, record->active_mask) {
        uint32_t thread = thread_of(record, lane);
        uint64_t address = record->memory.addresses[lane];
        uint64_t start = address - thread * sizeof(uint32_t);
        if (tally->answers && start != tally->answers)
            return fail(err, "lane %u has the wrong address, 0x%" PRIx64, lane, address);
        tally->answers = start;
        uint32_t value = record->memory.values[lane][0];
        if (record->type == MODE_MEM_VALUE &&
            value != stored_answer(tally->kernel, thread, address))
            return fail(err, "lane %u has the wrong value, 0x%x", lane, value);
    }
    return true;
}

/* The address's high half need not be recorded, but it is the same in every lane. */
static bool are_address_and_answer(const struct tally *tally, const struct record *record,
                                   const uint32_t *low, const uint32_t *stored)
{
    uint32_t first = (uint32_t)__builtin_ctz(record->active_mask);
    uint32_t high =
        stored[first] ^ stored_answer(tally->kernel, thread_of(record, first), low[first]);
    FOR_EACH_LANE (lane, record->active_mask) {
        uint64_t address = (uint64_t)high << 32 | low[lane];
        if (low[lane] != low[first] + (lane - first) * (uint32_t)sizeof(uint32_t) ||
            stored[lane] != stored_answer(tally->kernel, thread_of(record, lane), address))
            return false;
    }
    return true;
}

static bool check_store_registers(const struct tally *tally, const struct record *record,
                                  struct error *err)
{
    const struct record_registers *registers = &record->registers;
    for (unsigned low = 0; low < registers->count; low++) {
        for (unsigned stored = 0; stored < registers->count; stored++) {
            if (low != stored && are_address_and_answer(tally, record, registers->values[low],
                                                        registers->values[stored]))
                return true;
        }
    }
    return fail(err, "its registers do not hold the address and the answer");
}

static bool add_answer(struct tally *tally, const struct record *record, struct error *err)
{
    uint32_t *answered = &tally->answered[record->type][record->warp];
    if (*answered & record->active_mask)
        return fail(err, "some lanes store twice");
    *answered |= record->active_mask;
    if (BIT(record->type) & REGISTER_MODES)
        return check_store_registers(tally, record, err);
    return record->type == MODE_OPCODE || check_stored(tally, record, err);
}

static bool add_trip(struct tally *tally, const struct record *record, struct error *err)
{
    FOR_EACH_LANE (lane, record->active_mask) {
        tally->trips[thread_of(record, lane)] += record->type != MODE_MEM_ADDR;
        if (record->type == MODE_MEM_VALUE && record->memory.values[lane][0] != 1)
            return fail(err, "lane %u has loaded 0x%x, not 1", lane,
                        record->memory.values[lane][0]);
    }
    return true;
}

/* The generic store of `paths` is to shared memory, and the record must show that. */
static bool add_generic_store(struct tally *tally, const struct record *record, struct error *err)
{
    const struct record_registers *registers = &record->registers;
    uint32_t lane = (uint32_t)__builtin_ctz(record->active_mask);
    uint32_t high = record_uniform(registers, RACE_SHARED_HIGH, 0);
    uint32_t low = record_uniform(registers, RACE_SHARED_LOW, 0);
    tally->sightings++;
    for (unsigned i = 0; i + 1 < registers->count; i++) {
        if (registers->values[i][lane] - low < MEMORY_WINDOW_BYTES &&
            registers->values[i + 1][lane] == high)
            return true;
    }
    return fail(err, "its address is outside the shared window, 0x%x%08x", high, low);
}

static bool add_transfer(struct tally *tally, const struct record *record, struct error *err)
{
    const struct record_tma *tma = &record->tma;
    struct tensor_map map = tensor_map_decode(tma->descriptor);
    tally->sightings++;
    if (!tma->is_load || tma->rank != 2 || tma->coordinates[0] != TILE_FIRST_COLUMN ||
        tma->coordinates[1] != (int32_t)(record->cta[0] * TILE_ROWS))
        return fail(err, "it has the wrong coordinates");
    bool is_right = map.rank == 2 && map.element.bytes == sizeof(uint32_t) &&
                    map.sizes[0] == INPUT_COLUMNS && map.sizes[1] == INPUT_ROWS &&
                    map.strides[0] == INPUT_COLUMNS * sizeof(uint32_t) &&
                    map.box[0] == TILE_COLUMNS && map.box[1] == TILE_ROWS &&
                    map.address + INPUT_ROWS * map.strides[0] == tma->descriptor_address;
    return is_right || fail(err, "its tensor map is read wrongly");
}

static bool add_time(struct tally *tally, const struct record *record, struct error *err)
{
    uint64_t *latest = &tally->latest_time[record->warp];
    bool is_brief = record->time.nanoseconds == 0 && *latest; /* it read only the cycle counter */
    if (is_brief)
        return true;
    if (record->time.nanoseconds == 0 || record->time.nanoseconds < *latest)
        return fail(err, "its time, %" PRIu64 ", follows %" PRIu64, record->time.nanoseconds,
                    *latest);
    tally->sightings += *latest && record->time.nanoseconds > *latest;
    *latest = record->time.nanoseconds;
    return record->time.sm < MOST_SMS || fail(err, "it names SM %u", record->time.sm);
}

static bool add_nan(struct tally *tally, const struct record *record, struct error *err)
{
    float result;
    memcpy(&result, &record->registers.values[0][NAN_THREAD], sizeof result);
    tally->sightings += isnan(result) != 0;
    return (tally->kernel == KERNEL_NANS && record->warp == 0 && !isfinite(result)) ||
           fail(err, "it reports a result that is finite");
}

static bool add_by_type(struct tally *tally, const struct record *record, const char *sass,
                        struct error *err)
{
    bool in_paths = tally->kernel == KERNEL_PATHS;
    if (record->type == MODE_TMA)
        return add_transfer(tally, record, err);
    if (record->type == MODE_TIME)
        return add_time(tally, record, err);
    if (record->type == MODE_NAN)
        return add_nan(tally, record, err);
    if (strstr(sass, "STG"))
        return add_answer(tally, record, err);
    if (in_paths && strstr(sass, "LDG"))
        return add_trip(tally, record, err);
    if (in_paths && record->type == MODE_RACE &&
        record_uniform(&record->registers, RACE_SHARED_HIGH, 0))
        return add_generic_store(tally, record, err);
    if (strstr(sass, "EXIT"))
        tally->exited[record->warp] |= record->active_mask;
    return true;
}

bool tally_add(struct tally *tally, const struct record *record, const char *sass,
               struct error *err)
{
    if (!(checks[tally->check].modes & BIT(record->type)))
        return true;
    if (record->warp >= TEST_WARPS)
        return fail(err, "a record names warp %u of %d", record->warp, TEST_WARPS);
    return add_by_type(tally, record, sass, err) ||
           fail_at(err, "the %s record of warp %u at 0x%x", mode_names[record->type], record->warp,
                   record->pc);
}

static bool finish_warp(const struct tally *tally, uint32_t warp, struct error *err)
{
    uint32_t modes = checks[tally->check].modes;
    uint32_t cta = warp * WARP_LANES / TEST_CTA_THREADS;
    bool is_traced =
        !checks[tally->check].selects_ctas || (cta >= CHECK_FIRST_CTA && cta <= CHECK_LAST_CTA);
    uint32_t lanes = is_traced ? UINT32_MAX : 0;

    for (enum mode mode = 0; mode < MODE_COUNT; mode++) {
        if (modes & STORE_MODES & BIT(mode) && tally->answered[mode][warp] != lanes)
            return fail(err, "lanes 0x%x store, not 0x%x", tally->answered[mode][warp], lanes);
    }
    if (modes & BIT(MODE_OPCODE) && tally->exited[warp] != lanes)
        return fail(err, "lanes 0x%x exit, not 0x%x", tally->exited[warp], lanes);
    if (modes & BIT(MODE_TIME) && is_traced && !tally->latest_time[warp])
        return fail(err, "it is never timed");
    if (!(modes & STORE_MODES) || tally->kernel != KERNEL_PATHS)
        return true;
    FOR_EACH_LANE (lane, lanes) {
        uint32_t thread = warp * WARP_LANES + lane;
        if (tally->trips[thread] != paths_trips(thread))
            return fail(err, "lane %u loops %u times, not %u", lane, tally->trips[thread],
                        paths_trips(thread));
    }
    return true;
}

static const char *missing_sighting(const struct tally *tally)
{
    uint32_t modes = checks[tally->check].modes;
    if (modes & BIT(MODE_TMA) && tally->kernel == KERNEL_TILES && tally->sightings != TEST_CTAS)
        return "one transfer for each CTA";
    if (tally->sightings > 0)
        return NULL;
    if (modes & BIT(MODE_NAN) && tally->kernel == KERNEL_NANS)
        return "its NaN";
    if (modes & BIT(MODE_RACE) && tally->kernel == KERNEL_PATHS)
        return "its generic store";
    return modes & BIT(MODE_TIME) && tally->kernel == KERNEL_PATHS ? "any passing of time" : NULL;
}

bool tally_finish(const struct tally *tally, struct error *err)
{
    for (uint32_t warp = 0; warp < TEST_WARPS; warp++) {
        if (!finish_warp(tally, warp, err))
            return fail_at(err, "warp %u", warp);
    }
    const char *missing = missing_sighting(tally);
    return !missing || fail(err, "the trace does not show %s", missing);
}
