#include "vliw/variables.h"

#include "base/util.h"
#include "vliw/machine.h"
#include "vliw/spelling.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct vliw_ranked_variable {
    uint32_t index; /* in `list` */
    uint32_t address;
    uint32_t end;
    uint32_t furthest_end; /* of this one and all before it */
};

static bool make_room(struct vliw_variables *variables)
{
    size_t count = variables->count;
    if ((count & (count + 1)) != 0) /* the room is always one short of a power of two */
        return true;
    struct vliw_variable *list = reallocarray(variables->list, 2 * count + 1, sizeof *list);
    if (list)
        variables->list = list;
    return list != NULL;
}

bool vliw_variables_add(struct vliw_variables *variables, int64_t address, const char *name,
                        int64_t length, struct error *err)
{
    if (address < 0 || address >= VLIW_MAX_SCRATCH)
        return fail(err, "the address must be from 0 to %d", VLIW_MAX_SCRATCH - 1);
    if (length < 0 || length > VLIW_MAX_SCRATCH)
        return fail(err, "the length must be from 0 to %d", VLIW_MAX_SCRATCH);
    if (!make_room(variables))
        return fail_memory(err);

    struct buffer spelling = {0};
    if (name[0])
        vliw_spell_string(&spelling, name, strlen(name));
    else
        buffer_printf(&spelling, "%" PRId64, address);
    struct vliw_variable *variable = &variables->list[variables->count++];
    *variable = (struct vliw_variable){address, length, strdup(name), spelling.data, spelling.size};
    return (variable->name && !spelling.failed) || fail_memory(err);
}

static int compare_addresses(const void *a, const void *b)
{
    return (int)((const struct vliw_ranked_variable *)a)->address -
           (int)((const struct vliw_ranked_variable *)b)->address;
}

bool vliw_variables_index(struct vliw_variables *variables, struct error *err)
{
    size_t count = variables->count;
    if (count == 0)
        return true;
    struct vliw_ranked_variable *ranked = variables->by_address = calloc(count, sizeof *ranked);
    if (!ranked)
        return fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        const struct vliw_variable *variable = &variables->list[i];
        uint32_t end = variable->length > 0 ? variable->address + variable->length : 0;
        ranked[i] = (struct vliw_ranked_variable){i, variable->address, end, end};
    }
    qsort(ranked, count, sizeof *ranked, compare_addresses);
    for (size_t i = 1; i < count; i++) {
        if (ranked[i].address == ranked[i - 1].address)
            return fail(err, "address %" PRIu32 " has two names", ranked[i].address);
        ranked[i].furthest_end = max_u64(ranked[i].end, ranked[i - 1].furthest_end);
    }

    size_t address_count = ranked[count - 1].address + 1;
    variables->rank_after = calloc(address_count, sizeof *variables->rank_after);
    if (!variables->rank_after)
        return fail_memory(err);
    variables->address_count = address_count;
    for (size_t address = 0, rank = 0; address < address_count; address++) {
        rank += ranked[rank].address == address;
        variables->rank_after[address] = rank;
    }
    return true;
}

static size_t count_starts_up_to(const struct vliw_variables *variables, uint64_t address)
{
    return address < variables->address_count ? variables->rank_after[address] : variables->count;
}

const struct vliw_variable *vliw_variable_at(const struct vliw_variables *variables,
                                             int64_t address)
{
    size_t rank = count_starts_up_to(variables, (uint64_t)address);
    if (rank == 0 || variables->by_address[rank - 1].address != address)
        return NULL;
    return &variables->list[variables->by_address[rank - 1].index];
}

void vliw_variables_mark(const struct vliw_variables *variables, size_t address, size_t count,
                         uint64_t *marks)
{
    for (size_t rank = count_starts_up_to(variables, address + count - 1); rank > 0; rank--) {
        const struct vliw_ranked_variable *variable = &variables->by_address[rank - 1];
        if (variable->furthest_end <= address)
            break;
        if (variable->end > address)
            marks[variable->index / 64] |= UINT64_C(1) << variable->index % 64;
    }
}

void vliw_variables_free(struct vliw_variables *variables)
{
    for (size_t i = 0; i < variables->count; i++) {
        free(variables->list[i].name);
        free(variables->list[i].spelling);
    }
    free(variables->list);
    free(variables->by_address);
    free(variables->rank_after);
}
