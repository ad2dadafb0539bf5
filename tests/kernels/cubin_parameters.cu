// A kernel whose parameters are given with -DPARAMETERS=..., between two others.
template <int size> struct bytes {
    char content[size];
};

template <int size> struct alignas(8) aligned {
    char content[size];
};

__device__ int sink;

extern "C" __global__ void before(int value)
{
    sink = value;
}

extern "C" __global__ void subject(PARAMETERS)
{
    sink = 1;
}

extern "C" __global__ void after(int value)
{
    sink = -value;
}
