"""The loops over rows, compiled by numba.

They are written as plain loops: array expressions and `np.linalg` would multiply the time taken to compile them.
numba notices changes to a function's own file only, so delete `__pycache__` here after editing `loops.py`.
"""
