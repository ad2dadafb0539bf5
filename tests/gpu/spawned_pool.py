"""A racy kernel in a worker of an ordinary pool, which is terminated when the `with` ends."""

import multiprocessing


def work():
    import torch

    out = torch.zeros(8, dtype=torch.int64, device="cuda")
    places = torch.zeros(1024, dtype=torch.int64, device="cuda")
    out.scatter_(0, places, torch.arange(1024, device="cuda"))
    return int(out[1])


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(work))
