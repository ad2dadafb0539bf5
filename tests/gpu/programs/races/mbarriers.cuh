// Races around the phases of mbarriers, within a block and across a cluster.
#pragma once

#include "suite.cuh"

DEVICE uint32_t in_block(const void *shared, unsigned rank)
{
    uint32_t address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(at(shared)), "r"(rank));
    return address;
}

TWINS(remote_arrival, 2, 32, 2)
{
    set_up_barriers(32);
    cg::this_cluster().sync();
    if (blockIdx.x == 0) {
        PTX("st.shared::cluster.u32 [%0], %1;", "r"(in_block(tile + t, 1)), "r"(t)); // racing
        PTX("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];",
            "r"(in_block(&full, 1)));
    } else {
        if (FIXED)
            wait(full, 0);
        b.out[t] = tile[t]; // racing
    }
    cg::this_cluster().sync();
}

DEVICE void store_async(uint32_t address, uint32_t value, uint32_t barrier)
{
    PTX("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];",
        "r"(address), "r"(value), "r"(barrier));
}

TWINS(remote_store, 2, 32, 2)
{
    set_up_barriers(1);
    cg::this_cluster().sync();
    if (blockIdx.x == 0) {
        store_async(in_block(tile + t, 1), t, in_block(&full, 1)); // racing
    } else {
        if (t == 0)
            expect(full, 128);
        if (FIXED)
            wait(full, 0);
        b.out[t] = tile[t]; // racing
        wait(full, 0);
    }
    cg::this_cluster().sync();
}

TWINS(arrival_count, 1, 96, 1)
{
    set_up_barriers(FIXED ? 64 : 32);
    if (t < 64) {
        tile[t] = t; // racing
        if (FIXED || t < 32)
            arrive(full);
    } else {
        wait(full, 0);
        b.out[t] = tile[t - 32]; // racing
    }
}

TWINS(stale_phase, 1, 64, 1)
{
    set_up_barriers(32, 32);
    if (t < 32) {
        tile[t] = t; // racing
        arrive(full);
        wait(empty, 0);
    } else {
        wait(full, FIXED ? 0 : 1);
        b.out[t] = tile[t - 32]; // racing
        arrive(empty);
    }
}

TWINS(barrier_token, 1, 64, 1)
{
    set_up_barriers(64);
    uint64_t token;
    if (FIXED)
        tile[t] = t;
    asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(token) : "r"(at(&full)) : "memory");
    if (!FIXED)
        tile[t] = t; // racing
    PTX("{.reg .pred p; again: mbarrier.test_wait.shared.b64 p, [%0], %1; @!p bra again;}",
        "r"(at(&full)), "l"(token));
    b.out[t] = tile[63 - t]; // racing
}
