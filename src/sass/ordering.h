/* What an instruction means for the order of memory accesses. */
#pragma once

#include "sass/decode.h"

enum sass_role {
    ROLE_NONE,
    ROLE_ACCESS,       /* a load, store or atomic */
    ROLE_COPY,         /* cp.async */
    ROLE_REMOTE_STORE, /* st.async and red.async */
    ROLE_BULK_COPY,
    ROLE_TENSOR_COPY,
    ROLE_COMMIT, /* ends a group of cp.async or of bulk copies */
    ROLE_GROUP_WAIT,
    ROLE_WGMMA,
    ROLE_WGMMA_WAIT,
    ROLE_WARP_SYNC,
    ROLE_BARRIER_ARRIVE,
    ROLE_BARRIER_SYNC,
    ROLE_WARPGROUP_SYNC, /* WARPGROUP.WAIT, which no public PTX makes but cuBLAS uses */
    ROLE_CLUSTER_ARRIVE,
    ROLE_CLUSTER_WAIT,
    ROLE_MBARRIER_INIT,
    ROLE_MBARRIER_ARRIVE,
    ROLE_MBARRIER_COPY_ARRIVE, /* once the thread's cp.async copies are done */
    ROLE_MBARRIER_TEST,
    ROLE_FENCE,
    ROLE_PROXY_FENCE,
    ROLE_EXIT,
};

enum sass_role sass_role(const struct sass_insn *insn);

/* Whether it may order accesses, or make its own, in a way that no role describes. */
bool sass_ordering_is_unknown(const struct sass_insn *insn);

/* The threads for which an access is atomic, or which a fence serves. */
enum sass_scope {
    SCOPE_WEAK,
    SCOPE_BLOCK,
    SCOPE_DEVICE, /* or wider; a cluster's scope is compiled to this too */
};

/* For ROLE_ACCESS, ROLE_FENCE and atomics on surfaces. Volatile loads and stores of shared memory
 * look weak. */
enum sass_scope sass_scope(const struct sass_insn *insn);

/* Whether a load or store is volatile, which looks the same as relaxed at the system's scope. */
bool sass_is_volatile(const struct sass_insn *insn);

/* A fence for the system, a store to a device's register, or a multimem load. */
bool sass_reaches_beyond_gpu(const struct sass_insn *insn);

/* CCTL.IVALL, after which loads see what other SMs have written. */
bool sass_invalidates_cache(const struct sass_insn *insn);

/* For ROLE_PROXY_FENCE: false for fence.proxy.async.global. */
bool sass_fences_shared(const struct sass_insn *insn);

/* The predicate, besides the guard, without which a lane does not load or exit; otherwise PT. */
struct sass_predicate sass_gate(const struct sass_insn *insn);
