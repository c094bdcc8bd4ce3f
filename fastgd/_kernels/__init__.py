"""Compiled code. Kernels take checked arrays, allocate nothing and fill the caller's buffers.

Start with ``update.py`` and ``loop.py``, which are gradient descent, and then ``fused.py``.
"""
