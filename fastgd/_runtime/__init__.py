"""The compiler, threads and memory of the process that fastgd runs in.

Every use of Numba's extension API, of its private names and of OpenMP is in this folder.
``docs/internals.md`` lists each, with its reason and what happens without it.
"""
