// Races with cp.async and with TMA.
#pragma once

#include "suite.cuh"

DEVICE void copy_async(uint32_t *shared, const uint32_t *global)
{
    PTX("cp.async.ca.shared.global [%0], [%1], 4;", "r"(at(shared)), "l"(global));
}

TWINS(copy_group, 1, 64, 1)
{
    copy_async(tile + t, b.data + t);
    PTX("cp.async.commit_group;");
    copy_async(tile + 64 + t, b.data + 64 + t); // racing
    PTX("cp.async.commit_group; cp.async.wait_group %0;", "n"(FIXED ? 0 : 1));
    __syncthreads();
    b.out[t] = tile[63 - t];
    b.out[64 + t] = tile[127 - t]; // racing
    PTX("cp.async.wait_all;");
}

TWINS(copy_without_barrier, 1, 64, 1)
{
    copy_async(tile + t, b.data + t); // racing
    PTX("cp.async.wait_all;");
    if (FIXED)
        __syncthreads();
    b.out[t] = tile[63 - t]; // racing
}

TWINS(copy_arrival, 1, 64, 1)
{
    set_up_barriers(32);
    if (t < 32) {
        copy_async(tile + t, b.data + t); // racing
        if (FIXED)
            PTX("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(at(&full)));
        else
            arrive(full);
        PTX("cp.async.wait_all;");
    } else {
        wait(full, 0);
        b.out[t] = tile[t - 32]; // racing
    }
}

DEVICE void load_tile(const Buffers &b, int row, uint32_t *target = tile)
{
    PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
        "[%0], [%1, {0, %2}], [%3];",
        "r"(at(target)), "l"(&b.map), "r"(row), "r"(at(&full)));
}

TWINS(tma_load, 1, 64, 1)
{
    set_up_barriers(1);
    if (t == 0) {
        expect(full, TILE_BYTES);
        load_tile(b, 0); // racing
    }
    __syncthreads();
    if (FIXED)
        wait(full, 0);
    b.out[t] = tile[t]; // racing
    wait(full, 0);
}

TWINS(tma_refill, 1, 64, 1)
{
    set_up_barriers(1, 32);
    for (unsigned round = 0; round < 3; round++) {
        if (t == 0) {
            wait(empty, ~round & 1);
            expect(full, TILE_BYTES);
            load_tile(b, 8 * round); // racing
        } else if (t >= 32) {
            wait(full, round & 1);
            if (!FIXED)
                arrive(empty);
            b.out[round * 64 + t] = tile[t]; // racing
            if (FIXED)
                arrive(empty);
            if (!FIXED && round == 0)
                break;
        }
        if (!FIXED && round == 1)
            break;
    }
    __syncthreads();
    wait(full, !FIXED);
}

DEVICE void load_bytes(uint32_t *shared, const uint32_t *global, uint64_t &barrier)
{
    PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];",
        "r"(at(shared)), "l"(global), "r"(at(&barrier)));
}

TWINS(transaction_count, 1, 32, 1)
{
    set_up_barriers(1);
    if (t == 0) {
        expect(full, FIXED ? 256 : 128);
        load_bytes(tile, b.data, full);
        expect(empty, FIXED ? 0 : 128);
        load_bytes(tile + 32, b.data + 32, FIXED ? full : empty); // racing
    }
    wait(full, 0);
    b.out[t] = tile[2 * t]; // racing
    wait(empty, 0);
}

DEVICE void store_tile(const Buffers &b)
{
    PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, 0}], [%1];"
        "cp.async.bulk.commit_group;",
        "l"(&b.map), "r"(at(tile)));
}

TWINS(proxy_fence, 1, 64, 1)
{
    tile[t] = t; // racing
    if (FIXED)
        PTX("fence.proxy.async;");
    __syncthreads();
    if (t == 0) {
        store_tile(b); // racing
        PTX("cp.async.bulk.wait_group 0;");
    }
}

TWINS(tma_store_reuse, 1, 64, 1)
{
    tile[t] = t;
    PTX("fence.proxy.async.shared::cta;");
    __syncthreads();
    if (t == 0)
        store_tile(b); // racing
    if (t == 0 && FIXED)
        PTX("cp.async.bulk.wait_group.read 0;");
    __syncthreads();
    tile[t] = 0; // racing
    PTX("cp.async.bulk.wait_group 0;");
}

DEVICE void store_bytes(uint32_t *global, const uint32_t *shared)
{
    PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256; cp.async.bulk.commit_group;",
        "l"(global), "r"(at(shared)));
}

TWINS(bulk_stores, 2, 1, 1)
{
    store_bytes(b.out + blockIdx.x * (FIXED ? 64 : 32), tile); // racing
    PTX("cp.async.bulk.wait_group 0;");
}
