#include "inject/output/disk_space.h"

#include "base/util.h"
#include "inject/process/log.h"
#include "inject/process/session.h"
#include "trace/stop.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/statvfs.h>

#define LARGEST_RESERVE (UINT64_C(8) << 30)
#define HOW_TO_NARROW                                                                              \
    "To record less, choose kernels with -k, launches with --launches or --iterations, or blocks " \
    "with --ctas. --trace-format native is far smaller, and none keeps only the analyses"

enum {
    GIGABYTE = 1000000000,
    /* Between two looks at the disk. Other processes may be filling it too. */
    LONGEST_STRIDE = 16 << 20,
    STRIDES_TO_RESERVE = 16,
    /* Each launch makes files, so a file system can also run out of those. */
    FILE_RESERVE_SHARE = 100,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t written;
static uint64_t next_look; /* a value of `written` */
static uint64_t reserve;
static bool has_reserve;
static bool has_warned;

/* A disk that is nearly full from the start must still take a small trace. */
static uint64_t choose_reserve(uint64_t size, uint64_t available)
{
    int64_t chosen = session_config()->disk_reserve_mb;
    return chosen >= 0 ? (uint64_t)chosen << 20
                       : min_u64(min_u64(size / 10, LARGEST_RESERVE), available / 2);
}

/* What traces may still take; without limit where the file system does not say. */
static uint64_t find_room(void)
{
    struct output_path folder;
    struct error ignored;
    struct statvfs disk;
    bool is_known = session_path(".", &folder, &ignored) && statvfs(folder.open, &disk) == 0 &&
                    disk.f_blocks > 0;
    output_path_free(&folder);
    if (!is_known)
        return UINT64_MAX;

    static uint64_t file_reserve;
    uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (!has_reserve) {
        reserve = choose_reserve((uint64_t)disk.f_blocks * disk.f_frsize, available);
        file_reserve = min_u64(disk.f_files / FILE_RESERVE_SHARE, disk.f_favail / 2);
        has_reserve = true;
    }
    if (reserve == 0)
        return UINT64_MAX;
    return disk.f_favail < file_reserve ? 0 : available - min_u64(available, reserve);
}

bool disk_space_take(uint64_t bytes)
{
    pthread_mutex_lock(&lock);
    bool fits = written + bytes <= next_look;
    if (!fits) {
        uint64_t room = find_room();
        fits = bytes <= room;
        next_look = written + min_u64(room / STRIDES_TO_RESERVE, LONGEST_STRIDE);
    }
    bool passes_gigabyte = fits && written < GIGABYTE && written + bytes >= GIGABYTE;
    bool is_first_refusal = !fits && !has_warned;
    has_warned |= !fits;
    written += fits ? bytes : 0;
    pthread_mutex_unlock(&lock);

    if (passes_gigabyte)
        log_notice("The traces have reached 1 GB. " HOW_TO_NARROW ".");
    if (is_first_refusal)
        log_warning(REASON_LOW_DISK ": %" PRIu64
                                    " MiB are kept free (--disk-reserve-mb). The program "
                                    "and the analyses go on, and the manifest marks the launches "
                                    "that lack records. " HOW_TO_NARROW,
                    reserve >> 20);
    return fits;
}
