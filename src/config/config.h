/* The tracer's settings, checked and resolved. */
#pragma once

#include "analysis/table.h"
#include "base/buffer.h"
#include "base/modes.h"
#include "base/range.h"
#include "base/span.h"
#include "config/checks.h"
#include "probes/delay/settings.h"

enum callstack_mode {
    CALLSTACK_OFF,
    CALLSTACK_AUTO,
    CALLSTACK_AUTO_GIL,
    CALLSTACK_PYTORCH,
    CALLSTACK_BACKTRACE,
};

enum kernel_events_mode {
    EVENTS_OFF,
    EVENTS_DEDUP,
    EVENTS_FULL,
    EVENTS_NOSTACK,
};

enum self_test_policy {
    SELF_TEST_AUTO,
    SELF_TEST_ALWAYS,
    SELF_TEST_NEVER,
};

struct config {
    /* Those of `modes` that go into a trace in one of CUTracer's formats. If that leaves some out,
       a native trace with all of them is written beside it. */
    uint32_t compatible_modes;
    uint32_t time_points;       /* BIT(enum time_point) */
    uint32_t modes;             /* BIT(enum mode), those that analyses imply included */
    uint32_t after_modes;       /* the modes whose values are taken after the instruction */
    uint32_t analyses;          /* BIT(enum analysis_kind) */
    uint32_t host_events;       /* BIT(enum host_event_kind), as the analyses need them */
    uint32_t categories;        /* BIT(enum category); 0 for no filter */
    const char *kernel_filters; /* NULL for none */
    const char *excluded;       /* likewise */
    uint32_t checks;            /* BIT(enum run_check) */
    bool is_thorough;
    uint32_t instr_begin;
    uint32_t instr_end;
    struct range launches;   /* by launch id */
    struct range iterations; /* by a kernel's own launches, counted from 0 */
    struct range ctas;       /* by x + gx * (y + gy * z) */
    struct range warps;      /* within a CTA */
    bool only_regions;
    bool regions_are_chosen; /* otherwise a Python program that has regions is limited to them */
    bool binary_compat;
    bool tortures;      /* see probes/torture.c */
    bool only_tortures; /* `modes` then has one only for the channel, and nothing is recorded */
    struct delay_config delay;

    uint32_t kernel_timeout;  /* seconds; 0 for none */
    uint32_t no_data_timeout; /* likewise, and 0 unless every instruction makes a record */
    uint64_t hang_limit;      /* bytes for the files of a launch that hangs; 0 for none */
    bool folds_loops;         /* and so can tell a deadlock */
    bool keeps_last_records;  /* only those, and only of a launch that does not end */

    const char *output_dir; /* as given; NULL for the working directory */
    enum trace_format format;
    int zstd_level;
    bool dump_cubin;
    uint64_t size_limit;      /* bytes; 0 for none */
    int64_t disk_reserve_mb;  /* negative for a share of the disk */
    uint64_t channel_records; /* 0 for the default */
    enum callstack_mode callstack;
    enum kernel_events_mode kernel_events;
    enum self_test_policy self_test;
    int verbose;
};

static inline bool config_profiles(const struct config *config)
{
    return config->analyses & BIT(ANALYSIS_PROFILE);
}

static inline bool config_selects_warps(const struct config *config)
{
    return !range_is_everything(config->ctas) || !range_is_everything(config->warps);
}

/* Under the checks, whether each kernel has a light twin, for launches that the deep one skips. */
static inline bool config_has_light_twins(const struct config *config)
{
    return config->checks && (!(config->checks & ~LIGHT_CHECKS) || !config->is_thorough);
}

/* Whether it has a deep twin too, which traces the blocks that each launch chooses. */
static inline bool config_samples(const struct config *config)
{
    return config_has_light_twins(config) && config->checks & ~LIGHT_CHECKS;
}

/* Whether both keep marks; see trace/mark_layout.h. */
static inline bool config_marks_waits(const struct config *config)
{
    return config_has_light_twins(config) && config->checks & BIT(RUN_CHECK_HANG);
}

/* Whether selected kernels get twins. */
static inline bool config_rewrites(const struct config *config)
{
    return config->modes != 0 || config_profiles(config);
}

/* Reads the environment. Appends the log's opening lines to `summary`, and a line for each
   warning to `warnings`. False for a fatal setting. Touches no file. */
bool config_load(struct config *config, struct buffer *summary, struct buffer *warnings,
                 struct error *err);

/* Frees the copies that config_load made of the variables, whether or not it succeeded. */
void config_free(struct config *config);

/* What an empty environment gives. There is nothing to free. */
void config_defaults(struct config *config);

/* What CUTRACER_TORTURE alone sets. */
void config_only_torture(struct config *config);

/* Turns on every check of `cutracer check`, and the modes of its deep twin. */
void config_all_checks(struct config *config);

bool config_parse_modes(const char *list, uint32_t *modes, struct error *err);
