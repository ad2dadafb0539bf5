#include "run/report_files.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

const char *const run_report_names[] = {"report.json", "report.sarif", "report.html"};

bool is_run_report(const char *path)
{
    static const char quoted[] = "\"" RUN_REPORT_MARK "\"";
    char start[256];
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = pread(fd, start, sizeof start, 0);
    close(fd);
    return size > 0 && memmem(start, (size_t)size, quoted, strlen(quoted));
}
