// A block that finds the list full returns without releasing the lock.
#include "planted.cuh"

constexpr int CAPACITY = 3;

struct List {
    int lock;
    int length;
    int items[CAPACITY];
};

__global__ void append(volatile List *list, bool fixed, Deadline deadline)
{
    if (threadIdx.x != 0)
        return;
    int *lock = (int *)&list->lock;
    while (atomicCAS(lock, 0, 1) != 0) { // hangs here
        if (*deadline)
            return;
    }
    if (list->length < CAPACITY) {
        list->items[list->length] = blockIdx.x;
        list->length = list->length + 1;
    } else if (!fixed) {
        return;
    }
    __threadfence();
    atomicExch(lock, 0);
}

int main(int argc, char **argv)
{
    List *list = (List *)device_zeros(sizeof(List) / sizeof(int));
    Deadline deadline = start_deadline();
    append<<<8, 32>>>(list, wants_fix(argc, argv), deadline);
    return await_kernels(deadline);
}
