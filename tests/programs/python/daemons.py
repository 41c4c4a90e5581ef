"""Ends while threads that lack the interpreter's lock are making calls."""

import threading

import binding


def work(started):
    for count in range(1 << 30):
        binding.set_argument(count)
        started.set()


for _ in range(4):
    started = threading.Event()
    threading.Thread(target=work, args=[started], daemon=True).start()
    started.wait()
