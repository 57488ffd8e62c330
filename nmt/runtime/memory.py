"""The C libraries' use of memory, tuned for programs that allocate and free large tensors at every step."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_MAX = -1, -2, -4  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """By default glibc hands each large block back to the kernel, and the next step faults it in page by page."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, 1 << 30)
        mallopt(M_TOP_PAD, 64 << 20)


def release_freed_memory() -> None:
    """Hand the kept memory back. Under shapes that keep changing, it would splinter and grow without end."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def bound_kernel_caches() -> None:
    """oneDNN keeps a kernel for each shape, by default 1,024 of them, so memory would grow over a long translation."""
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):  # its own cache, and torch's of it
        os.environ.setdefault(variable, "256")
