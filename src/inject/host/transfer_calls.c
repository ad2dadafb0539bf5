/* The host events of copies and fills. */
#include "inject/host/events.h"

/* In place of the stream of a call that names none. */
#define UNNAMED ((CUstream)-1)

static void send_transfer(const struct call *call, enum host_event_kind kind, CUstream stream,
                          struct host_box to, struct host_box from)
{
    bool is_async = stream != UNNAMED;
    if (is_async && stream_is_capturing(call_stream(call, stream)))
        return;
    struct host_event event = host_event_of(call, kind, is_async ? stream : NULL);
    event.is_async = is_async;
    event.transfer.to = to;
    event.transfer.from = from;
    host_event_send(&event);
}

static struct host_box row(uint64_t address, uint64_t width, bool is_device)
{
    return (struct host_box){address, width, 1, 1, width, width, is_device};
}

static uint64_t address_in(CUmemorytype type, const void *host, CUdeviceptr device, uint64_t offset)
{
    if (type == CU_MEMORYTYPE_ARRAY)
        return 0;
    return (type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device) + offset;
}

/* These describe one side of the call whose parameters are `p`. `side` is `src` or `dst`. */
#define ROW(address) row((uintptr_t)(address), p->ByteCount, false)
#define DEVICE(side) row(p->side##Device, p->ByteCount, true)
#define BOX(c, side, depth, z, rows)                                                               \
    ((struct host_box){                                                                            \
        address_in((c)->side##MemoryType, (c)->side##Host, (c)->side##Device,                      \
                   (c)->side##XInBytes + ((c)->side##Y + (z) * (rows)) * (c)->side##Pitch),        \
        (c)->WidthInBytes, (c)->Height, depth, (c)->side##Pitch, (rows) * (c)->side##Pitch,        \
        (c)->side##MemoryType == CU_MEMORYTYPE_DEVICE})
#define PLANE(side) BOX(p->pCopy, side, 1, 0, p->pCopy->Height)
#define SOLID(side) BOX(p->pCopy, side, p->pCopy->Depth, p->pCopy->side##Z, p->pCopy->side##Height)
#define WORDS(bytes) row(p->dstDevice, p->N *(bytes), true)
#define WORD_ROWS(bytes)                                                                           \
    ((struct host_box){p->dstDevice, p->Width * (bytes), p->Height, 1, p->dstPitch,                \
                       p->dstPitch * p->Height, true})
#define NOTHING ((struct host_box){0})

/* A call, its form that names a stream, and what both write and read. */
#define TRANSFERS(X)                                                                               \
    X(COPY, cuMemcpy, cuMemcpyAsync, ROW(p->dst), ROW(p->src))                                     \
    X(COPY, cuMemcpyPeer, cuMemcpyPeerAsync, DEVICE(dst), DEVICE(src))                             \
    X(COPY, cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, DEVICE(dst), ROW(p->srcHost))                   \
    X(COPY, cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, ROW(p->dstHost), DEVICE(src))                   \
    X(COPY, cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, DEVICE(dst), DEVICE(src))                       \
    X(COPY, cuMemcpyHtoA_v2, cuMemcpyHtoAAsync_v2, ROW(0), ROW(p->srcHost))                        \
    X(COPY, cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2, ROW(p->dstHost), ROW(0))                        \
    X(COPY, cuMemcpy2D_v2, cuMemcpy2DAsync_v2, PLANE(dst), PLANE(src))                             \
    X(COPY, cuMemcpy3D_v2, cuMemcpy3DAsync_v2, SOLID(dst), SOLID(src))                             \
    X(COPY, cuMemcpy3DPeer, cuMemcpy3DPeerAsync, SOLID(dst), SOLID(src))                           \
    X(FILL, cuMemsetD8_v2, cuMemsetD8Async, WORDS(1), NOTHING)                                     \
    X(FILL, cuMemsetD16_v2, cuMemsetD16Async, WORDS(2), NOTHING)                                   \
    X(FILL, cuMemsetD32_v2, cuMemsetD32Async, WORDS(4), NOTHING)                                   \
    X(FILL, cuMemsetD2D8_v2, cuMemsetD2D8Async, WORD_ROWS(1), NOTHING)                             \
    X(FILL, cuMemsetD2D16_v2, cuMemsetD2D16Async, WORD_ROWS(2), NOTHING)                           \
    X(FILL, cuMemsetD2D32_v2, cuMemsetD2D32Async, WORD_ROWS(4), NOTHING)

#define COPIES_WITHOUT_STREAM(X)                                                                   \
    X(cuMemcpyDtoA_v2, ROW(0), DEVICE(src))                                                        \
    X(cuMemcpyAtoD_v2, DEVICE(dst), ROW(0))                                                        \
    X(cuMemcpy2DUnaligned_v2, PLANE(dst), PLANE(src))

#define DEFINE_HOOK(kind, name, stream, to, from)                                                  \
    static void end_##name(const struct call *call)                                                \
    {                                                                                              \
        const name##_params *p = call->parameters;                                                 \
        if (*call->result == CUDA_SUCCESS)                                                         \
            send_transfer(call, HOST_##kind, stream, to, from);                                    \
    }
#define DEFINE_ONE(name, to, from) DEFINE_HOOK(COPY, name, UNNAMED, to, from)
#define DEFINE_BOTH(kind, name, async, to, from)                                                   \
    DEFINE_HOOK(kind, name, UNNAMED, to, from) DEFINE_HOOK(kind, async, p->hStream, to, from)

TRANSFERS(DEFINE_BOTH)
COPIES_WITHOUT_STREAM(DEFINE_ONE)
DEFINE_HOOK(FILL, cuStreamWriteValue32_v2, p->stream, row(p->addr, sizeof p->value, true), NOTHING)
DEFINE_HOOK(FILL, cuStreamWriteValue64_v2, p->stream, row(p->addr, sizeof p->value, true), NOTHING)

/* Both versions start with the same parameters. */
static void end_batch(const struct call *call)
{
    const cuMemcpyBatchAsync_v2_params *p = call->parameters;
    bool is_first_version =
        call->id == CALL_ID(cuMemcpyBatchAsync) || call->id == CALL_ID(cuMemcpyBatchAsync_ptsz);
    CUstream stream =
        is_first_version ? ((cuMemcpyBatchAsync_params *)call->parameters)->hStream : p->hStream;
    for (size_t i = 0; *call->result == CUDA_SUCCESS && i < p->count; i++)
        send_transfer(call, HOST_COPY, stream, row(p->dsts[i], p->sizes[i], false),
                      row(p->srcs[i], p->sizes[i], false));
}

/* clang-format off */
#define LIST_ONE(name, to, from) BOTH_PLAIN_FORMS(name, NULL, end_##name),
#define LIST_BOTH(kind, name, async, to, from) \
    LIST_ONE(name, to, from) BOTH_FORMS(async, NULL, end_##async),

static const struct hook transfers[] = {
    TRANSFERS(LIST_BOTH)
    COPIES_WITHOUT_STREAM(LIST_ONE)
    BOTH_FORMS(cuStreamWriteValue32_v2, NULL, end_cuStreamWriteValue32_v2),
    BOTH_FORMS(cuStreamWriteValue64_v2, NULL, end_cuStreamWriteValue64_v2),
    BOTH_FORMS(cuMemcpyBatchAsync, NULL, end_batch),
    BOTH_FORMS(cuMemcpyBatchAsync_v2, NULL, end_batch),
    {0},
};
/* clang-format on */

const struct host_source transfer_sources[] = {{HOST_TRANSFER_EVENTS, transfers}, {0}};
