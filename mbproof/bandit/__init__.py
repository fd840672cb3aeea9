"""Finding the best arm. Start at `loop.py`: one loop, over three kinds of part.

- The parts are in `arms/` (what is known), `stopping/` and `sampling/`. `rule.py` names a choice of
  them, `functions.py` makes parts of a user's functions, and `table.py` holds a family's KL rates.
- The loop runs in `simulation/`, and pull by pull in `decider.py`, on which `live/` builds.
- `allocation/` solves for w* and T*, and `reference/` checks the rule in high precision.
"""
