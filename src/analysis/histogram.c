/* Counts each warp's instructions between alternate clock reads. */
#include "analysis/analysis.h"

#include "base/digits.h"
#include "base/util.h"

#include <stdlib.h>
#include <string.h>

struct mnemonic {
    const char *text;
    size_t length;
    uint32_t opcode_id; /* of one instruction that has it */
};

struct instruction {
    uint32_t mnemonic; /* index among the sorted, distinct ones */
    bool is_known;
    bool reads_clock;
};

struct row {
    uint32_t warp;
    uint32_t region;
    uint32_t mnemonic;
    uint64_t count;
};

struct warp {
    uint32_t region;
    uint64_t *counts; /* by mnemonic, while a region is open */
};

/* How many of a site's instructions have one mnemonic and run under one of its masks. */
struct share {
    uint32_t mnemonic;
    uint32_t mask_word;
    uint32_t count;
};

struct site_shares {
    struct share *shares;
    uint32_t count;
    bool reads_clock;
};

struct histogram {
    struct instruction *instructions;
    size_t instruction_count;
    struct mnemonic *mnemonics;
    uint32_t mnemonic_count;
    ARRAY(struct warp) warps;  /* by number, up to the last that read the clock */
    ARRAY(struct row) rows;    /* in the order that regions closed */
    struct site_shares *sites; /* by site, once events have come */
    struct share *shares;
    bool out_of_memory;
};

static struct mnemonic mnemonic_of(const char *sass, uint32_t opcode_id)
{
    if (sass[0] == '@') {
        sass += strcspn(sass, " ");
        sass += strspn(sass, " ");
    }
    return (struct mnemonic){sass, strcspn(sass, " ;"), opcode_id};
}

static int compare_mnemonics(const void *left, const void *right)
{
    const struct mnemonic *a = left;
    const struct mnemonic *b = right;
    int order = memcmp(a->text, b->text, a->length < b->length ? a->length : b->length);
    return order ? order : compare_u64(a->length, b->length);
}

/* Goes by the text because older traces do not hold the encodings. */
static void index_instructions(struct histogram *histogram, const struct trace_kernel *kernel)
{
    struct mnemonic *mnemonics = histogram->mnemonics;
    size_t count = 0;
    for (uint32_t id = 0; id < kernel->instruction_count; id++) {
        if (kernel->instructions[id].sass)
            mnemonics[count++] = mnemonic_of(kernel->instructions[id].sass, id);
    }
    qsort(mnemonics, count, sizeof *mnemonics, compare_mnemonics);

    uint32_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        struct mnemonic mnemonic = mnemonics[i];
        if (distinct == 0 || compare_mnemonics(&mnemonics[distinct - 1], &mnemonic) != 0)
            mnemonics[distinct++] = mnemonic;
        histogram->instructions[mnemonic.opcode_id] = (struct instruction){
            .mnemonic = distinct - 1,
            .is_known = true,
            .reads_clock = strstr(mnemonic.text, "SR_CLOCKLO") != NULL,
        };
    }
    histogram->mnemonic_count = distinct;
}

static void histogram_free(void *state)
{
    struct histogram *histogram = state;
    free(histogram->instructions);
    free(histogram->mnemonics);
    free(histogram->sites);
    free(histogram->shares);
    for (size_t i = 0; i < histogram->warps.count; i++)
        free(histogram->warps.items[i].counts);
    array_free(&histogram->warps);
    array_free(&histogram->rows);
    free(histogram);
}

static void *histogram_start(const struct trace_launch *launch)
{
    struct histogram *histogram = calloc(1, sizeof *histogram);
    if (!histogram)
        return NULL;
    size_t count = launch->kernel->instruction_count;
    histogram->instruction_count = count;
    histogram->instructions = calloc(count + 1, sizeof *histogram->instructions);
    histogram->mnemonics = calloc(count + 1, sizeof *histogram->mnemonics);
    if (!histogram->instructions || !histogram->mnemonics) {
        histogram_free(histogram);
        return NULL;
    }
    index_instructions(histogram, launch->kernel);
    return histogram;
}

static bool open_region(struct histogram *histogram, uint32_t number)
{
    if (!array_extend_to(&histogram->warps, number + 1UL))
        return false;
    struct warp *warp = &histogram->warps.items[number];
    warp->counts = calloc(histogram->mnemonic_count, sizeof *warp->counts);
    return warp->counts != NULL;
}

static void close_region(struct histogram *histogram, uint32_t number)
{
    struct warp *warp = &histogram->warps.items[number];
    for (uint32_t mnemonic = 0; mnemonic < histogram->mnemonic_count; mnemonic++) {
        struct row row = {number, warp->region, mnemonic, warp->counts[mnemonic]};
        if (row.count > 0)
            array_push(&histogram->rows, row);
    }
    free(warp->counts);
    warp->counts = NULL;
    warp->region++;
}

/* NULL unless the warp has a region open. */
static uint64_t *open_counts(const struct histogram *histogram, uint32_t warp)
{
    return warp < histogram->warps.count ? histogram->warps.items[warp].counts : NULL;
}

/* NULL for a record that does not count. */
static const struct instruction *counted(const struct histogram *histogram, enum mode type,
                                         uint32_t opcode_id)
{
    bool counts = type == MODE_OPCODE && opcode_id < histogram->instruction_count &&
                  histogram->instructions[opcode_id].is_known;
    return counts ? &histogram->instructions[opcode_id] : NULL;
}

/* The read that opens a region is counted; the one that closes it is not. */
static void add_instruction(struct histogram *histogram, uint32_t warp,
                            const struct instruction *instruction)
{
    if (instruction->reads_clock && open_counts(histogram, warp))
        close_region(histogram, warp);
    else if (instruction->reads_clock && !open_region(histogram, warp))
        histogram->out_of_memory = true;
    uint64_t *counts = open_counts(histogram, warp);
    if (counts)
        counts[instruction->mnemonic]++;
}

static void histogram_add(void *state, const struct record *record)
{
    const struct instruction *instruction = counted(state, record->type, record->opcode_id);
    if (instruction)
        add_instruction(state, record->warp, instruction);
}

static void add_share(struct site_shares *site, uint32_t mnemonic, uint32_t mask_word)
{
    struct share *share = site->shares;
    struct share *end = share + site->count;
    while (share < end && (share->mnemonic != mnemonic || share->mask_word != mask_word))
        share++;
    if (share == end)
        site->shares[site->count++] = (struct share){mnemonic, mask_word, 0};
    share->count++;
}

static bool index_sites(struct histogram *histogram, const struct wire_plan *plan)
{
    histogram->sites = calloc(plan->site_count + 1UL, sizeof *histogram->sites);
    histogram->shares = calloc(plan->step_count + 1UL, sizeof *histogram->shares);
    if (!histogram->sites || !histogram->shares)
        return false;
    for (uint32_t number = 0; number < plan->site_count; number++) {
        const struct wire_site *wire = &plan->sites[number];
        struct site_shares *site = &histogram->sites[number];
        site->shares = histogram->shares + wire->first_step;
        for (uint32_t i = 0; i < wire->step_count; i++) {
            const struct wire_step *step = &plan->steps[wire->first_step + i];
            const struct instruction *instruction = counted(histogram, step->type, step->opcode_id);
            if (!instruction)
                continue;
            site->reads_clock |= instruction->reads_clock;
            add_share(site, instruction->mnemonic, step->mask_word);
        }
    }
    return true;
}

/* Order matters only at a site where a region opens or closes. */
static void add_event(struct histogram *histogram, const struct wire_plan *plan, uint32_t warp,
                      const uint32_t *event)
{
    const struct site_shares *site = &histogram->sites[event[0] - 1];
    if (!site->reads_clock) {
        uint64_t *counts = open_counts(histogram, warp);
        for (uint32_t i = 0; counts && i < site->count; i++) {
            const struct share *share = &site->shares[i];
            counts[share->mnemonic] += event[share->mask_word] ? share->count : 0;
        }
        return;
    }
    const struct wire_site *wire = &plan->sites[event[0] - 1];
    for (uint32_t i = 0; i < wire->step_count; i++) {
        const struct wire_step *step = &plan->steps[wire->first_step + i];
        const struct instruction *instruction = counted(histogram, step->type, step->opcode_id);
        if (instruction && event[step->mask_word])
            add_instruction(histogram, warp, instruction);
    }
}

static void histogram_add_events(void *state, const struct wire_plan *plan,
                                 const struct wire_batch *batch)
{
    struct histogram *histogram = state;
    if (!histogram->sites && !index_sites(histogram, plan))
        histogram->out_of_memory = true;
    const uint32_t *word = batch->words;
    while (word < batch->words + batch->word_count && !histogram->out_of_memory) {
        struct wire_run run;
        memcpy(&run, word, sizeof run);
        word += WIRE_RUN_WORDS;
        for (const uint32_t *end = word + run.event_words; word < end;
             word += plan->sites[*word - 1].event_words)
            add_event(histogram, plan, run.warp, word);
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    if (a->warp != b->warp)
        return a->warp < b->warp ? -1 : 1;
    if (a->region != b->region)
        return a->region < b->region ? -1 : 1;
    return compare_u64(a->mnemonic, b->mnemonic);
}

static void append_quoted(struct buffer *csv, const struct mnemonic *mnemonic)
{
    buffer_putc(csv, '"');
    for (size_t i = 0; i < mnemonic->length; i++) {
        if (mnemonic->text[i] == '"')
            buffer_putc(csv, '"');
        buffer_putc(csv, mnemonic->text[i]);
    }
    buffer_putc(csv, '"');
}

/* A GEMM has a hundred thousand rows, for which printf is too slow. */
static void append_number(struct buffer *csv, uint64_t number, char separator)
{
    char text[sizeof "18446744073709551615" + DIGITS_SLACK];
    buffer_append(csv, text, (size_t)(put_u64(text, number) - text));
    buffer_putc(csv, separator);
}

static void write_csv(const struct histogram *histogram, struct buffer *csv)
{
    struct row *rows = histogram->rows.items;
    size_t count = histogram->rows.count;
    if (count == 0)
        return;
    qsort(rows, count, sizeof *rows, compare_rows);

    buffer_puts(csv, "warp_id,region_id,instruction,count\n");
    for (size_t i = 0; i < count; i++) {
        append_number(csv, rows[i].warp, ',');
        append_number(csv, rows[i].region, ',');
        append_quoted(csv, &histogram->mnemonics[rows[i].mnemonic]);
        buffer_putc(csv, ',');
        append_number(csv, rows[i].count, '\n');
    }
}

static bool histogram_finish(void *state, const struct launch_end *end, struct report *report,
                             struct error *err)
{
    (void)end;
    struct histogram *histogram = state;
    for (uint32_t number = 0; number < histogram->warps.count; number++) {
        if (histogram->warps.items[number].counts)
            close_region(histogram, number);
    }
    write_csv(histogram, &report->body);
    return !(histogram->out_of_memory || histogram->rows.failed) || fail_memory(err);
}

const struct analysis histogram_analysis = {
    .needs.modes = BIT(MODE_OPCODE),
    .command =
        {
            .name = "proton-instr-histogram",
            .summary = "Count each warp's instructions between clock reads",
            .description =
                "Gives the CSV that the live analysis does, from a trace of opcode_only records.",
            .example_purpose = "Make the histogram after the run",
            .example = "cutracer analyze proton-instr-histogram kernel.cutrace -o kernel_hist.csv",
        },
    .report = REPORT_TABLE,
    .file_suffix = "_hist.csv",
    .written_note = "Histogram data dumped to",
    .why_no_table = "no region: there is no opcode_only record of a clock read",
    .start = histogram_start,
    .add = histogram_add,
    .add_events = histogram_add_events,
    .finish = histogram_finish,
    .free = histogram_free,
};
