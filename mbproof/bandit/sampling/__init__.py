"""Sampling rules: which arm to pull next.

To add one, write a module with a class `Sampling`, built from the rule and the number of arms, and
list its name here; "top-two" is `top_two.py`. See `loop.py` for what a part does.
"""

SAMPLINGS = ("tracking", "uniform", "c-tracking", "top-two", "lucb", "racing", "lil-ucb")
