"""The server's process. It reads its orders from standard input, prints its URL, and lives until that input closes."""

import json
import os
import sys
import threading


def main() -> None:
    # By default a thread spins long for its partner, which on a busy machine takes most of the CPU time.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    import psutil
    import xllamacpp

    file, key, context_tokens = json.loads(sys.stdin.readline())
    threading.Thread(target=_follow_parent, daemon=True).start()
    answer = os.dup(1)
    os.dup2(2, 1)
    params = xllamacpp.CommonParams()
    params.model.path = file
    params.api_keys = [key]
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.n_ctx = context_tokens
    params.n_parallel = 1
    params.cache_ram_mib = 1024
    params.ui = params.warmup = params.fit_params = False
    params.verbosity = 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(allowed, max(2, psutil.cpu_count(logical=False) or 2), 16)
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    server = xllamacpp.Server(params)
    os.write(answer, f"{server.listening_address}\n".encode())
    threading.Event().wait()


def _follow_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    main()
