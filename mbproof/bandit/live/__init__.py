"""Real experiments, one pull at a time: `track_and_stop.py` and `best_arm.py`.

Both build on `run.py`, which keeps the pulls and writes their trace (`trace.py`, `headers.py`). No
answer is given before the assumptions are tested (`fit.py`, `comparing.py`), and `conclusions.py`
words it.
"""
