#include "compare/warp_endings.h"

#include "trace/mnemonic.h"

#include <inttypes.h>

static bool has_mnemonic(const struct trace_instruction *instruction, const char *mnemonic)
{
    return instruction->sass && span_is(mnemonic_in(span_of(instruction->sass)), mnemonic);
}

/* The table holds only the traced interval, and a function ends in padding. */
static bool has_every_instruction(const struct trace_kernel *kernel)
{
    if (!(kernel->modes & (BIT(MODE_OPCODE) | BIT(MODE_REG))) || kernel->categories ||
        kernel->instruction_count == 0 || !kernel->instructions[0].sass)
        return false;
    size_t last = kernel->instruction_count - 1;
    while (last > 0 && has_mnemonic(&kernel->instructions[last], "NOP"))
        last--;
    return last + 1 < kernel->instruction_count && has_mnemonic(&kernel->instructions[last], "BRA");
}

/* A gap in the numbers shows a selection of records, which need not hold any warp's last. */
static bool add_record(struct warp_endings *endings, struct trace_reader *reader)
{
    uint64_t index;
    uint64_t id;
    struct error unused;
    return value_unsigned(trace_reader_field(reader, span_of("trace_index")), UINT64_MAX, &index) &&
           index == endings->record_count++ &&
           value_unsigned(trace_reader_field(reader, span_of("opcode_id")),
                          endings->metadata.kernel.instruction_count - 1, &id) &&
           warp_census_note(&endings->census, trace_reader_field(reader, span_of("warp")),
                            endings->metadata.sass_values[id], true, &unused);
}

void warp_endings_add(struct warp_endings *endings, struct trace_reader *reader)
{
    struct error unused;
    if (trace_reader_kind(reader) == ENTRY_METADATA) {
        endings->can_tell =
            !endings->has_metadata &&
            decode_metadata(trace_reader_fields(reader), &endings->metadata, &unused) &&
            has_every_instruction(&endings->metadata.kernel) &&
            launch_warps_per_cta(&endings->metadata.launch) > 0;
        endings->has_metadata = true;
    } else if (endings->can_tell) {
        endings->can_tell = add_record(endings, reader);
    }
}

/* Whether the set is one range of warps in each of a range of CTAs. */
static bool could_be_chosen(const struct warp_summary *summary, uint64_t warps_per_cta)
{
    const struct warp_set *set = &summary->sets[WARPS_COMPLETED];
    const struct warp_range *ranges = set->ranges.items;
    size_t count = set->ranges.count;
    for (size_t i = 1; i < count; i++) {
        if (ranges[i].first != ranges[i - 1].first + warps_per_cta ||
            ranges[i].last != ranges[i - 1].last + warps_per_cta)
            return false;
    }
    return count == 0 || ranges->first / warps_per_cta == ranges->last / warps_per_cta ||
           (ranges->first % warps_per_cta == 0 && (ranges->last + 1) % warps_per_cta == 0);
}

static enum trace_ending judge(const struct warp_summary *summary,
                               const struct trace_launch *launch, struct error *evidence)
{
    uint64_t unfinished = summary->sets[WARPS_IN_PROGRESS].count;
    if (unfinished > 0) {
        error_set(evidence, "%" PRIu64 " of its %" PRIu64 " warps did not reach an EXIT",
                  unfinished, summary->observed);
        return ENDING_EARLY;
    }
    uint64_t warps_per_cta = launch_warps_per_cta(launch);
    uint64_t warps = warps_per_cta * launch->grid[0] * launch->grid[1] * launch->grid[2];
    if (summary->observed >= warps)
        return ENDING_UNSUSPECTED;
    error_set(evidence, "it has only %" PRIu64 " of the launch's %" PRIu64 " warps",
              summary->observed, warps);
    return could_be_chosen(summary, warps_per_cta) ? ENDING_DOUBTFUL : ENDING_EARLY;
}

enum trace_ending warp_endings_judge(const struct warp_endings *endings, struct error *evidence)
{
    struct warp_summary summary = {0};
    enum trace_ending ending = ENDING_UNSUSPECTED;
    if (endings->can_tell && warp_census_summarize(&endings->census, &summary, evidence))
        ending = judge(&summary, &endings->metadata.launch, evidence);
    warp_summary_free(&summary);
    return ending;
}

void warp_endings_free(struct warp_endings *endings)
{
    metadata_free(&endings->metadata);
    warp_census_free(&endings->census);
}
