#include "analysis/allocations.h"

#include "base/ring.h"

enum {
    FREED_KEPT = 4096,
    FREED_BLOCKS_KEPT = 16384,
};

/* Each is a search away, and moving the rest for a new one is quick. */
struct entry {
    uint64_t address;
    struct allocation *allocation;
};

struct level {
    ARRAY(struct entry) live; /* by address */
    struct ring freed;
};

struct allocation_log {
    struct level driver;
    struct level blocks;
};

struct allocation_log *allocation_log_new(void)
{
    struct allocation_log *log = calloc(1, sizeof *log);
    if (!log)
        return NULL;
    log->driver.freed = (struct ring){.item_size = sizeof(struct allocation), .limit = FREED_KEPT};
    log->blocks.freed =
        (struct ring){.item_size = sizeof(struct allocation), .limit = FREED_BLOCKS_KEPT};
    return log;
}

/* How many start at the address or below it. */
static size_t count_up_to(const struct level *level, uint64_t address)
{
    size_t low = 0;
    for (size_t high = level->live.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (level->live.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct allocation *holder_of(const struct level *level, uint64_t address)
{
    size_t count = count_up_to(level, address);
    struct allocation *last = count > 0 ? level->live.items[count - 1].allocation : NULL;
    return last && address - last->address < last->room ? last : NULL;
}

static void end_at(struct level *level, size_t at, const struct host_event *event)
{
    struct entry *entry = &level->live.items[at];
    struct allocation *kept = ring_add(&level->freed);
    if (kept) {
        *kept = *entry->allocation;
        kept->end_launch = event->next_launch;
        kept->end_number = event->number;
        kept->end_origin = event->origin;
    }
    free(entry->allocation);
    memmove(entry, entry + 1, (--level->live.count - at) * sizeof *entry);
}

/* Those that start in the range. */
static void end_range(struct level *level, uint64_t address, uint64_t size,
                      const struct host_event *event)
{
    size_t at = count_up_to(level, address - 1);
    while (at < level->live.count && level->live.items[at].address - address < size)
        end_at(level, at, event);
}

static void end_allocations(struct allocation_log *log, const struct host_event *event)
{
    const struct allocation *first = holder_of(&log->driver, event->memory.address);
    if (!first || first->address != event->memory.address)
        return;
    uint64_t size = max_u64(first->size, event->memory.size);
    /* A pool may unmap live blocks to make room, and map them again. */
    if (first->kind != ALLOCATION_MAPPED)
        end_range(&log->blocks, event->memory.address, size, event);
    end_range(&log->driver, event->memory.address, size, event);
}

static void end_context(struct allocation_log *log, const struct host_event *event)
{
    for (size_t at = log->driver.live.count; at-- > 0;) {
        const struct allocation *each = log->driver.live.items[at].allocation;
        if (each->owner != event->context)
            continue;
        end_range(&log->blocks, each->address, each->size, event);
        end_at(&log->driver, at, event);
    }
}

/* It takes the place of any whose end was missed. */
static void begin_allocation(struct level *level, enum allocation_kind kind,
                             const struct host_event *event)
{
    struct host_memory memory = event->memory;
    const struct allocation *stale = holder_of(level, memory.address);
    uint64_t first = stale ? stale->address : memory.address;
    end_range(level, first, memory.address - first + memory.size, event);

    struct allocation *allocation = malloc(sizeof *allocation);
    if (!allocation || !array_reserve(&level->live, 1)) {
        free(allocation);
        return;
    }
    *allocation = (struct allocation){
        .address = memory.address,
        .size = memory.size,
        .room = memory.size,
        .owner = kind != ALLOCATION_PLAIN || event->is_async ? 0 : event->context,
        .number = event->number,
        .first_launch = event->next_launch,
        .end_launch = ALLOCATION_IS_LIVE,
        .origin = event->origin,
        .kind = kind,
    };
    size_t at = count_up_to(level, memory.address);
    struct entry *entry = &level->live.items[at];
    memmove(entry + 1, entry, (level->live.count++ - at) * sizeof *entry);
    *entry = (struct entry){memory.address, allocation};
}

static void take_block(struct allocation_log *log, const struct host_event *event)
{
    struct allocation *whole = holder_of(&log->driver, event->memory.address);
    if (whole)
        whole->has_blocks = true;
    begin_allocation(&log->blocks, ALLOCATION_BLOCK, event);
}

static void size_block(struct allocation_log *log, const struct host_event *event)
{
    struct allocation *block = holder_of(&log->blocks, event->memory.address);
    if (!block || block->address != event->memory.address || event->memory.size > block->room)
        return;
    block->size = event->memory.size;
    block->origin = event->origin;
}

void allocation_log_add(struct allocation_log *log, const struct host_event *event)
{
    if (event->kind == HOST_FREE)
        end_allocations(log, event);
    else if (event->kind == HOST_CONTEXT_END)
        end_context(log, event);
    else if (event->kind == HOST_RETURN_BLOCK)
        end_range(&log->blocks, event->memory.address, 1, event);
    else if (event->kind == HOST_SIZE_BLOCK)
        size_block(log, event);
    else if (event->kind == HOST_TAKE_BLOCK && event->memory.size > 0)
        take_block(log, event);
    else if ((event->kind == HOST_ALLOCATE || event->kind == HOST_MAP) && event->memory.size > 0)
        begin_allocation(&log->driver,
                         event->kind == HOST_MAP ? ALLOCATION_MAPPED : ALLOCATION_PLAIN, event);
}

static void copy_level(const struct level *level, uint64_t launch_id, struct allocation_list *list)
{
    for (size_t i = 0; i < level->live.count + ring_count(&level->freed); i++) {
        const struct allocation *each = i < level->live.count
                                            ? level->live.items[i].allocation
                                            : ring_at(&level->freed, i - level->live.count);
        if (each->first_launch <= launch_id)
            array_push(list, *each);
    }
}

void allocation_log_copy(const struct allocation_log *log, uint64_t launch_id, bool with_blocks,
                         struct allocation_list *list)
{
    copy_level(&log->driver, launch_id, list);
    if (with_blocks)
        copy_level(&log->blocks, launch_id, list);
}

static bool are_one_range(const struct entry *lower)
{
    const struct allocation *a = lower[0].allocation, *b = lower[1].allocation;
    return a->kind == ALLOCATION_MAPPED && b->kind == ALLOCATION_MAPPED &&
           a->address + a->size == b->address;
}

static struct extent whole_range(const struct level *level, uint64_t pointer)
{
    const struct entry *entries = level->live.items;
    size_t first = count_up_to(level, pointer) - 1, last = first;
    while (first > 0 && are_one_range(&entries[first - 1]))
        first--;
    while (last + 1 < level->live.count && are_one_range(&entries[last]))
        last++;
    uint64_t end = entries[last].address + entries[last].allocation->size;
    return (struct extent){entries[first].address, .size = end - entries[first].address};
}

struct extent allocation_log_find(const struct allocation_log *log, uint64_t pointer,
                                  bool with_blocks)
{
    const struct allocation *whole = holder_of(&log->driver, pointer);
    with_blocks &= !(whole && whole->is_graph_pool);
    const struct allocation *block = with_blocks ? holder_of(&log->blocks, pointer) : NULL;
    if (block)
        return (struct extent){block->address, .size = block->size};
    if (with_blocks && whole && whole->has_blocks && !whole->serves_graph)
        return (struct extent){.address = pointer};
    struct extent range = whole ? whole_range(&log->driver, pointer) : (struct extent){0};
    range.is_whole_pool = whole && whole->has_blocks;
    return range;
}

static const struct allocation *block_at(const struct level *blocks, uint64_t pointer,
                                         uint64_t event_count)
{
    const struct allocation *block = holder_of(blocks, pointer);
    if (block && block->number <= event_count)
        return block;
    for (size_t age = 0; age < ring_count(&blocks->freed); age++) {
        block = ring_at(&blocks->freed, age);
        if (block->end_number <= event_count)
            break;
        if (block->number <= event_count && pointer - block->address < block->room)
            return block;
    }
    return NULL;
}

/* A captured launch takes no number, so a block that none has followed was made in the capture. */
struct extent allocation_log_lend(struct allocation_log *log, uint64_t pointer,
                                  struct moment moment)
{
    struct allocation *whole = holder_of(&log->driver, pointer);
    if (!whole || !whole->has_blocks)
        return (struct extent){0};
    const struct allocation *block =
        moment.event_count ? block_at(&log->blocks, pointer, moment.event_count) : NULL;
    whole->serves_graph = true;
    whole->is_graph_pool |= block && block->first_launch == moment.next_launch;
    return block ? (struct extent){block->address, .size = block->size} : (struct extent){0};
}

bool allocation_log_was_freed(const struct allocation_log *log, uint64_t pointer)
{
    for (size_t age = 0; age < ring_count(&log->driver.freed); age++) {
        const struct allocation *each = ring_at(&log->driver.freed, age);
        if (pointer - each->address < each->size)
            return true;
    }
    return false;
}

const struct allocation *allocations_find_last(const struct allocation_list *list, uint64_t address)
{
    const struct allocation *last = NULL;
    for (size_t i = 0; i < list->count; i++) {
        const struct allocation *each = &list->items[i];
        if (address - each->address < each->room && (!last || each->number > last->number))
            last = each;
    }
    return last;
}
