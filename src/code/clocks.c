#include "code/clocks.h"

#include "base/util.h"

enum {
    WINDOW_BITS = 16, /* 65 microseconds, over which an SM's rate hardly changes */
    /* A counter's difference is unambiguous for 2^31 cycles, about a second. */
    LONGEST_COUNTED_NANOSECONDS = 500 * 1000 * 1000,
};

/* A rate is drawn towards a more general one, as if that had been seen over so many cycles. A few
   close records then cannot give a wild rate. */
static const double WINDOW_PRIOR_CYCLES = 4000;
static const double OVERALL_PRIOR_CYCLES = 100;
static const double NOMINAL_PERIOD = 1 / 1.755;
static const double SHORTEST_PERIOD = 0.1;
static const double LONGEST_PERIOD = 10;

struct window_key {
    uint64_t window;
    uint64_t sm;
};

/* Cycles and nanoseconds count from the window's first record. */
struct window {
    uint32_t first_cycles;
    uint64_t first_nanoseconds;
    double count;
    double mean_cycles;
    double mean_nanoseconds;
    double variation; /* sums over the records, about the means */
    double covariation;
    double period;
};

static struct window_key key_of(const struct record_time *time)
{
    return (struct window_key){time->nanoseconds >> WINDOW_BITS, time->sm};
}

/* A probe reads the timer after any wait for the channel, and so nearer to its end. */
static uint32_t departure_of(const struct record_time *time)
{
    return time->cycles + time->probe_cycles;
}

static double cycles_into(const struct window *window, const struct record_time *time)
{
    return (int32_t)(departure_of(time) - window->first_cycles);
}

bool clocks_add(struct clocks *clocks, const struct record_time *time)
{
    struct window_key key = key_of(time);
    clocks->windows.item_size = sizeof(struct window);
    struct window *window = dictionary_add(&clocks->windows, KEY_OF(key));
    if (!window)
        return false;
    if (window->count++ == 0) {
        window->first_cycles = departure_of(time);
        window->first_nanoseconds = time->nanoseconds;
    }

    double cycles = cycles_into(window, time);
    double nanoseconds = (double)(int64_t)(time->nanoseconds - window->first_nanoseconds);
    double deviation = cycles - window->mean_cycles;
    window->mean_cycles += deviation / window->count;
    window->mean_nanoseconds += (nanoseconds - window->mean_nanoseconds) / window->count;
    window->variation += deviation * (cycles - window->mean_cycles);
    window->covariation += deviation * (nanoseconds - window->mean_nanoseconds);
    return true;
}

static double fit_period(double variation, double covariation, double prior, double prior_cycles)
{
    double weight = prior_cycles * prior_cycles;
    double period = (covariation + weight * prior) / (variation + weight);
    return period >= SHORTEST_PERIOD && period <= LONGEST_PERIOD ? period : prior;
}

void clocks_fit(struct clocks *clocks)
{
    double variation = 0;
    double covariation = 0;
    for (size_t i = 0; i < clocks->windows.count; i++) {
        const struct window *window = dictionary_item(&clocks->windows, i);
        variation += window->variation;
        covariation += window->covariation;
    }
    clocks->usual_period = fit_period(variation, covariation, NOMINAL_PERIOD, OVERALL_PRIOR_CYCLES);
    for (size_t i = 0; i < clocks->windows.count; i++) {
        struct window *window = dictionary_item(&clocks->windows, i);
        window->period = fit_period(window->variation, window->covariation, clocks->usual_period,
                                    WINDOW_PRIOR_CYCLES);
    }
}

static uint64_t place_cycles(const struct window *window, double cycles)
{
    int64_t offset =
        (int64_t)(window->mean_nanoseconds + (cycles - window->mean_cycles) * window->period);
    bool is_before_zero = offset < 0 && (uint64_t)-offset > window->first_nanoseconds;
    return is_before_zero ? 0 : window->first_nanoseconds + (uint64_t)offset;
}

struct probe_span clocks_place(const struct clocks *clocks, const struct record_time *time)
{
    struct window_key key = key_of(time);
    const struct window *window = dictionary_find(&clocks->windows, KEY_OF(key));
    double departure = cycles_into(window, time);
    return (struct probe_span){place_cycles(window, departure - time->probe_cycles),
                               place_cycles(window, departure)};
}

uint64_t clocks_cycles_between(const struct clocks *clocks, const struct record_time *earlier,
                               const struct record_time *later)
{
    uint64_t nanoseconds = max_u64(later->nanoseconds, earlier->nanoseconds) - earlier->nanoseconds;
    /* A warp that was preempted may go on on another SM. */
    if (later->sm != earlier->sm || nanoseconds > LONGEST_COUNTED_NANOSECONDS)
        return (uint64_t)((double)min_u64(nanoseconds, INT64_MAX / 16) / clocks->usual_period);
    int32_t cycles = (int32_t)(later->cycles - departure_of(earlier));
    return cycles > 0 ? (uint64_t)cycles : 0;
}

void clocks_free(struct clocks *clocks)
{
    dictionary_free(&clocks->windows);
}
