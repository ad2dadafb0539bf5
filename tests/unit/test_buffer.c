#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/util.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>

#undef fail
#include <cmocka.h>

enum {
    PAGE_BYTES = 4096,
    LARGE = 1 << 20,
    INNER_PAGES = LARGE / PAGE_BYTES - 2,
};

/* Pages that are no longer mapped count as none. */
static size_t resident_pages(uintptr_t start)
{
    unsigned char pages[INNER_PAGES] = {0};
    mincore((void *)start, (size_t)INNER_PAGES * PAGE_BYTES, pages);
    size_t count = 0;
    for (size_t i = 0; i < INNER_PAGES; i++)
        count += pages[i] & 1;
    return count;
}

static void a_buffer_gives_back_its_own_pages_only(void **state)
{
    (void)state;
    /* As malloc sets it by itself, once a program has freed a large block. */
    mallopt(M_MMAP_THRESHOLD, 8 * LARGE);
    struct buffer buffers[3] = {0};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        buffer_reserve(&buffers[i], LARGE);
        buffers[i].size = buffers[i].capacity;
        memset(buffers[i].data, 'x', buffers[i].size);
    }
    uintptr_t inner = round_up((uintptr_t)buffers[1].data + PAGE_BYTES / 2, PAGE_BYTES);
    assert_int_equal(resident_pages(inner), INNER_PAGES);

    buffer_give_back(&buffers[1]);
    assert_null(buffers[1].data);
    assert_int_equal(resident_pages(inner), 0);
    assert_null(memchr(buffers[0].data, 0, buffers[0].size));
    assert_null(memchr(buffers[2].data, 0, buffers[2].size));
    buffer_free(&buffers[0]);
    buffer_free(&buffers[2]);
}

static void a_file_is_read_into_little_more_than_its_size(void **state)
{
    (void)state;
    struct buffer content = {0};
    struct error err;
    assert_true(file_read(TEST_DATA "/recordings/README.md", LARGE, &content, &err));
    assert_in_range(content.capacity, content.size + 1, content.size + PAGE_BYTES);
    buffer_free(&content);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_gives_back_its_own_pages_only),
        cmocka_unit_test(a_file_is_read_into_little_more_than_its_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
