"""Python leaks large strings, which use malloc, and small objects, which come from mapped arenas.

Right answer: the stacks account for the growth of about 2 MiB a second, two thirds of it in arenas.
A headline that blames only the strings is wrong.
"""
import time

large, small = [], []
for number in range(2000):
    large.append("x" * 4000 + str(number))
    small.extend({"id": number, "name": str(part)} for part in range(30))
    time.sleep(0.005)
