"""Makes the same mistake on two lines, and then as many good calls as its argument says."""

import sys

import binding


def work(calls):
    binding.release_twice()
    binding.release_twice()
    for value in range(calls):
        binding.set_argument(value * 65537 % (1 << 31))


work(int(sys.argv[1]))
