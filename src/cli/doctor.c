#include "base/cupti_library.h"
#include "base/locate.h"
#include "cli/doctor_self_test.h"
#include "cli/terminal.h"
#include "driver/driver.h"
#include "sass/listing.h"
#include "self_test/checks.h"
#include "self_test/kernels.h"

#include <dlfcn.h>
#include <stdarg.h>

enum finding {
    FINDING_OK,
    FINDING_OPTIONAL,
    FINDING_MISSING,
};

enum {
    /* Since CUDA 13, CUPTI's version is the release's, as in 130001. Before, it was below 100. */
    CUPTI_MAJOR_UNIT = 10000,
};

/* Returns whether tracing can do with this. */
PRINTF_LIKE(3) static bool report(enum finding finding, const char *what, const char *format, ...)
{
    static const char *const labels[] = {"ok", "absent", "missing"};
    static const enum colour colours[] = {COLOUR_GREEN, COLOUR_YELLOW, COLOUR_RED};
    terminal_print(stdout, colours[finding], "%-8s", labels[finding]);
    printf("%-10s", what);
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
    return finding != FINDING_MISSING;
}

static const char *file_of(void *symbol)
{
    Dl_info info;
    return dladdr(symbol, &info) ? info.dli_fname : "?";
}

static bool check_driver(int *version)
{
    struct error cause;
    if (!driver_load(&cause) || !DRIVER_CALL(&cause, cuDriverGetVersion, version))
        return report(FINDING_MISSING, "driver",
                      "%s. Install NVIDIA's driver, or start the container with `--gpus all`",
                      cause.message);
    return report(FINDING_OK, "driver", "CUDA %d.%d, %s", driver_major(*version),
                  driver_minor(*version), file_of((void *)driver.cuInit));
}

static bool check_gpu(int ordinal)
{
    char name[256];
    if (driver.cuDeviceGetName(name, sizeof name, ordinal))
        return report(FINDING_MISSING, "GPU", "%d does not answer; see nvidia-smi", ordinal);

    unsigned sm = driver_sm(ordinal);
    const struct sass_dialect *dialect = sass_dialect_find(sm);
    if (!dialect)
        return report(FINDING_MISSING, "GPU", "%d: %s is sm_%u, whose kernels run untraced",
                      ordinal, name, sm);
    return report(FINDING_OK, "GPU", "%d: %s, sm_%u%s", ordinal, name, sm,
                  dialect->has_been_run ? "" : ", which must pass `cutracer doctor --self-test`");
}

static bool check_gpus(bool has_driver)
{
    if (!has_driver)
        return report(FINDING_MISSING, "GPU", "none can be seen without the driver");
    int count = 0;
    CUresult result = driver.cuInit(0);
    if (result == CUDA_SUCCESS)
        result = driver.cuDeviceGetCount(&count);
    if (count == 0)
        return report(FINDING_MISSING, "GPU",
                      "the driver finds none (CUDA status %d); see nvidia-smi and "
                      "CUDA_VISIBLE_DEVICES",
                      result);

    bool any = false;
    for (int ordinal = 0; ordinal < count; ordinal++)
        any |= check_gpu(ordinal);
    return any;
}

struct cupti_check {
    int driver_version;
    uint32_t version;
    const char *path;
};

static bool suits_driver(void *cupti, void *context, struct error *why)
{
    struct cupti_check *check = context;
    int (*get_version)(uint32_t *) = (int (*)(uint32_t *))dlsym(cupti, "cuptiGetVersion");
    if (!get_version || get_version(&check->version) != 0)
        return fail(why, "it does not tell its version");
    check->path = file_of((void *)get_version);
    int major = driver_major(check->driver_version);
    return major == 0 || (int)(check->version / CUPTI_MAJOR_UNIT) <= major ||
           fail(why, "it is newer than the driver, which is for CUDA %d", major);
}

static bool check_cupti(int driver_version)
{
    struct error cause;
    struct cupti_check check = {.driver_version = driver_version};
    if (!cupti_library_find(suits_driver, &check, &cause))
        return report(FINDING_MISSING, "CUPTI", "%s", cause.message);
    return report(FINDING_OK, "CUPTI", "version %u, %s", check.version, check.path);
}

static void check_programs(void)
{
    char path[PATH_MAX];
    if (sass_find_nvdisasm(path))
        report(FINDING_OK, "nvdisasm", "%s", path);
    else
        report(FINDING_OPTIONAL, "nvdisasm",
               "traces get plainer SASS text without it; `pip install nvidia-cuda-nvdisasm`");

    if (locate_file("clp-s", LOCATE_PROGRAM, path))
        report(FINDING_OK, "clp-s", "%s", path);
    else
        report(FINDING_OPTIONAL, "clp-s",
               "only the clp format needs it; `pip install yscope-clp-core`");
}

static int check_machine(void)
{
    int driver_version = 0;
    bool is_ready = check_gpus(check_driver(&driver_version));
    is_ready &= check_cupti(driver_version);
    check_programs();
    puts(is_ready ? "\nReady to trace."
                  : "\nThis machine cannot trace yet. It can read traces made elsewhere.");
    return is_ready ? EXIT_OK : EXIT_ERROR;
}

static int run(const struct arguments *args, struct error *err)
{
    int64_t ordinal;
    if (!argument_integer(args, "device", 0, INT_MAX, &ordinal, err))
        return EXIT_USAGE;
    if (argument_given(args, "test-kernels"))
        return (int)test_kernels_run((int)ordinal, err);
    if (argument_given(args, "self-test") || argument_given(args, "check"))
        return self_test_run(args, (int)ordinal, err);
    return check_machine();
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Check that this machine has what tracing needs",
    .description = "Looks for the driver, a GPU, CUPTI, nvdisasm and clp-s, and says how to get "
                   "what is missing. Exits with 1 if kernels cannot be traced here.\n"
                   "The self-test traces small kernels with known answers through each kind of "
                   "probe, and exits with 1 if any goes wrong. The tracer remembers its verdicts.",
    .examples =
        (const struct example[]){
            {"Before a first trace", "cutracer doctor"},
            {"Try every probe on the second GPU", "cutracer doctor --self-test --device 1"},
            {0},
        },
    .flags =
        (const struct flag[]){
            {"self-test", .help = "Run the self-test, and print a report"},
            {"check", .value = "NAME", .choices = check_names, .repeatable = true,
             .help = "Only this part of the self-test"},
            {"device", .value = "N", .fallback = "0", .help = "The GPU to test"},
            {"cutracer-so", .value = "FILE", .is_input = true,
             .help = "The library to test, in place of the installed one"},
            {"test-kernels", .help = "Just run the self-test's kernels, and check their results"},
            {0},
        },
    .run = run,
};
