/* Copies a context's marks (see trace/mark_layout.h) while its kernels run. The driver can block,
   so each copy is made on a thread of its own. */
#pragma once

#include "driver/driver.h"
#include "trace/mark_layout.h"

struct mark_reader;

/* The context is current. `tickets` is the start of its channel's device memory. */
struct mark_reader *mark_reader_new(CUcontext context, CUdeviceptr tickets, struct error *err);

/* Accepts NULL. A copy that is under way frees the reader when it ends. */
void mark_reader_release(struct mark_reader *reader);

/* Two copies of all the marks. They last until the next call. */
struct mark_copies {
    const struct mark *newer;
    const struct mark *older;
};

/* Returns whether there is a copy that the caller has not seen, and an earlier one. Otherwise it
   may ask for the next. */
bool mark_reader_poll(struct mark_reader *reader, struct mark_copies *copies);

/* So that the next copies are both new. */
void mark_reader_forget(struct mark_reader *reader);
