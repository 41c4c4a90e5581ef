"""Makes calls from every sort of frame. Each prints the place that it must have."""

import asyncio
import atexit
import ctypes
import marshal
import os
import random
import threading

import binding
from binding import locked, mark


class Resource:
    def __init__(self):
        mark()

    def __del__(self):
        mark()


def drops_a_resource():
    resource = Resource()
    return resource is None


def generator():
    mark()
    yield
    mark(
        locked,
    )


async def coroutine():
    await asyncio.sleep(0)
    mark()


def everything():
    mark(), mark(locked)
    mark(depth=150)
    drops_a_resource()
    list(generator())
    [mark() for _ in range(2)]
    sorted([1], key=lambda _: mark())
    try:
        raise KeyError
    except KeyError:
        mark()
    finally:
        mark(locked)


def random_programs(choice, count):
    """Each is freed before the next is made, which often gets its address."""
    for _ in range(count):
        name, file = choice(["f", "é", "函数", "𠀀"]), choice(["a.py", "b.py", "é.py", "名.py", "𠀀.py"])
        gaps = ["\n" * choice([0, 0, 1, 2, 3, 40, 300, 5000]) for _ in range(3)]
        source = "{1}def {0}():\n for _ in 1, 2:\n{2}  mark(\n{3}  locked)\n  mark()\n{0}()"
        code = compile(source.format(name, *gaps), file, "exec")
        names = {"mark": mark, "locked": locked}
        # Code from a .pyc file differs from the compiler's.
        exec(choice([code, marshal.loads(marshal.dumps(code))]), names)
        names.clear()


def in_a_thread(seed):
    everything()
    random_programs(random.Random(seed).choice, 20)


mark()
# Enough for the interpreter to specialise the code.
for _ in range(20):
    everything()
asyncio.run(coroutine())
random_programs(random.Random(0).choice, 100)

child = os.fork()
if not child:
    binding.numbers = iter([0])
    mark()
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0

threads = [threading.Thread(target=in_a_thread, args=[seed]) for seed in (1, 2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()

# A thread of C's has a state only while it calls back into Python.
libc, native = ctypes.CDLL(None), ctypes.c_ulong()
calls_back = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(lambda _: mark())
for routine in calls_back, binding.unlocked.clRetainKernel:
    libc.pthread_create(ctypes.byref(native), None, routine, binding.kernel)
    libc.pthread_join(native, None)

atexit.register(lambda: mark())
libc["__cxa_atexit"](binding.unlocked.clReleaseKernel, binding.kernel, None)
