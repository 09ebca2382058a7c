"""All that leans on numba's internals. Check this folder first when numba is upgraded.

With ``NUMBA_DISABLE_JIT=1`` nothing is compiled, and the same code runs as plain Python.
"""

from bandits._jit.compiling import CORES, inner, kernel, release_compiler
from bandits._jit.pointers import Bound, Stream, call
from bandits._jit.readers import generator_of, read_only
from bandits._jit.structs import Cache, Constant, RunState, Struct
