"""PyTorch, cuBLAS, cuDNN and Triton work. Prints a digest of each named workload's output."""

import hashlib
import os
import sys

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

N = int(os.environ.get("N", "2048"))
BF16 = torch.bfloat16


@triton.jit
def pointer_matmul(a, b, c, N: tl.constexpr, DEPTH: tl.constexpr):
    m = tl.program_id(0) * 128 + tl.arange(0, 128)
    n = tl.program_id(1) * 128 + tl.arange(0, 128)
    k = tl.arange(0, DEPTH)
    acc = tl.zeros((128, 128), tl.float32)
    for start in range(0, N, DEPTH):
        left = tl.load(a + m[:, None] * N + (start + k)[None, :])
        right = tl.load(b + (start + k)[:, None] * N + n[None, :])
        acc = tl.dot(left, right, acc)
    tl.store(c + m[:, None] * N + n[None, :], acc.to(tl.bfloat16))


@triton.jit
def tma_matmul(a, b, c, K: tl.constexpr):
    m, n = tl.program_id(0) * 128, tl.program_id(1) * 128
    acc = tl.zeros((128, 128), tl.float32)
    for k in range(0, K, 64):
        acc = tl.dot(a.load([m, k]), b.load([k, n]), acc)
    c.store([m, n], acc.to(tl.bfloat16))


@triton.jit
def device_map_copy(source, target, N: tl.constexpr):
    read = tl.make_tensor_descriptor(source, [N, N], [N, 1], [16, 32])
    write = tl.make_tensor_descriptor(target, [N, N], [N, 1], [16, 32])
    write.store([16, 0], read.load([32, 64]))


def random(*shape, dtype=torch.float32):
    return torch.randn(*shape).to(dtype).cuda()


def square(size, dtype):
    x = random(size, size, dtype=dtype)
    return x @ x


def small_gemms():
    shapes = [(128, 128, 64), (64, 64, 8192), (8, 4096, 512)]
    products = [random(m, k, dtype=BF16) @ random(k, n, dtype=BF16) for m, n, k in shapes]
    return torch.cat([product.flatten().cpu() for product in products])


def attention():
    x = random(2, 8, N // 2, 64, dtype=BF16)
    return F.scaled_dot_product_attention(x, x, x)


def triton_matmul(depths=(64,)):
    a, b = random(N, N, dtype=BF16), random(N, N, dtype=BF16)
    results = [torch.empty_like(a) for _ in depths]
    for c, depth in zip(results, depths, strict=True):
        pointer_matmul[(N // 128, N // 128)](a, b, c, N, depth, num_warps=8, num_stages=3)
    return torch.cat([c.cpu() for c in results])


def triton_tma():
    a, b = random(512, 512, dtype=BF16), random(512, 512, dtype=BF16)
    c = torch.empty_like(a)
    boxes = [(a, [128, 64]), (b, [64, 128]), (c, [128, 128])]
    maps = [TensorDescriptor.from_tensor(tensor, box) for tensor, box in boxes]
    tma_matmul[(4, 4)](*maps, 512, num_warps=4, num_stages=3)
    return c


def triton_device_maps():
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    source, target = random(256, 256), torch.zeros(256, 256).cuda()
    device_map_copy[(1,)](source, target, 256)
    return target


def training_step():
    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, dropout=0, batch_first=True).cuda()
    optimizer = torch.optim.Adam(layer.parameters())
    layer(random(2, 16, 64)).square().mean().backward()
    optimizer.step()
    return layer.linear1.weight.detach()


def cuda_graph():
    x = random(256, 256)
    graph = torch.cuda.CUDAGraph()
    x @ x
    with torch.cuda.graph(graph):
        y = (x @ x).softmax(-1)
    for _ in range(3):
        x += 1
        graph.replay()
    return y


def compiled():
    return torch.compile(lambda x: (x.sin() + 1).sum(-1))(random(256, 256))


def profiled():
    with torch.profiler.profile():
        return random(256, 256).softmax(-1)


WORKLOADS = {
    "add": lambda: random(N, N) + 1,
    "softmax": lambda: random(N, N).softmax(-1),
    "layer_norm": lambda: F.layer_norm(random(N, N), (N,)),
    "sort": lambda: random(1 << 18).sort()[0],
    "segmented_sort": lambda: (random(4, 5000) * 40).to(torch.int8).sort()[1],
    "bf16_gemm": lambda: square(N, BF16),
    "fp32_gemm": lambda: square(N // 2, torch.float32),
    "fp64_gemm": lambda: square(N // 4, torch.float64),
    "small_gemms": small_gemms,
    "attention": attention,
    "convolution": lambda: F.conv2d(
        random(8, 64, 56, 56, dtype=BF16), random(64, 64, 3, 3, dtype=BF16), padding=1
    ),
    "fft": lambda: torch.view_as_real(torch.fft.fft(random(8, 1000))),
    "triangular_solve": lambda: torch.linalg.solve_triangular(
        random(20, 32, 32, dtype=torch.complex64),
        random(20, 32, 8, dtype=torch.complex64),
        upper=True,
    ),
    "triton_matmul": triton_matmul,
    "triton_variants": lambda: triton_matmul(depths=(32, 64, 32)),
    "tma_matmul": triton_tma,
    "device_maps": triton_device_maps,
    "training_step": training_step,
    "cuda_graph": cuda_graph,
    "compiled": compiled,
    "profiled": profiled,
}

for name in sys.argv[1:]:
    torch.manual_seed(0)
    output = WORKLOADS[name]().cpu().contiguous()
    print(name, hashlib.sha256(output.view(torch.uint8).numpy()).hexdigest()[:16], flush=True)
