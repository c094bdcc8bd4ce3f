"""The public functions and their results: check the options, call down, and wrap the answer."""
