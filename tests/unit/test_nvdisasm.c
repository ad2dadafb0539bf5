#include "base/file.h"
#include "sass/nvdisasm.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#undef fail
#include <cmocka.h>

static const struct sass_word nop = {0x7918, 0x000fe20000000000};

static void a_program_that_hangs_is_ended(void **state)
{
    (void)state;
    static const char script[] = "#!/bin/sh\nexec sleep 600\n";
    char path[] = "/tmp/nvdisasm-XXXXXX";
    int fd = mkstemp(path);
    assert_true(fd >= 0 && file_write_all(fd, script, strlen(script)) && fchmod(fd, 0700) == 0);
    close(fd);

    struct buffer text = {0};
    struct error err;
    bool answered = nvdisasm_run(path, 50, sass_arch_find(90), &nop, 1, &text, &err);
    unlink(path);
    assert_false(answered);
    assert_non_null(strstr(err.message, "gave no answer within 50 ms"));
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static void a_program_that_cannot_start_is_named(void **state)
{
    (void)state;
    struct buffer text = {0};
    struct error err;
    assert_false(nvdisasm_run("/absent/nvdisasm", 50, sass_arch_find(90), &nop, 1, &text, &err));
    assert_string_equal(err.message, "/absent/nvdisasm: No such file or directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_that_hangs_is_ended),
        cmocka_unit_test(a_program_that_cannot_start_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
