"""A program fills a cache of 12 MB in its first 4 s, and then stays flat.

Right answer: the trigger does not fire, since the manual asks for steady growth over 10 s.
"""
import time

cache = []
for _ in range(40):
    cache.append(bytearray(b"x" * 300000))
    time.sleep(0.1)
time.sleep(10)
