"""The function that is minimised, with each of its parts defined once::

    J(θ) = Σ wᵢ loss(θ₀ + xᵢ·θ₁: − yᵢ) / Σ wᵢ  +  Σⱼ penalty(θⱼ)

The parts are named tuples, so that kernels can take them as arguments and compile their methods.
The same methods serve NumPy code. Nothing here reads data.
"""
