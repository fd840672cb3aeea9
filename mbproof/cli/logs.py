"""What the commands on logs share: their options, and reading a table or a trace."""

import functools
import re
from dataclasses import fields, replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mbproof.cli import terminal
from mbproof.cli.options import Command, decorate
from mbproof.errors import InputError, located, quoted

if TYPE_CHECKING:
    from mbproof.files.logs import LogOptions, StateLog
    from mbproof.files.text import Source
    from mbproof.inference.chain import UnknownChain
    from mbproof.model import Model

_OPTIONS = (
    click.argument("path", metavar="LOG"),
    click.option("--state", metavar="COLUMN", help="The states; a list makes each column an arm."),
    click.option("--arm", metavar="COLUMN", help="The arms' names, or none."),
    click.option("--time", metavar="COLUMN", help="The times, as date or date,hour, or none."),
    click.option("--trajectory", metavar="COLUMN", help="What tells an arm's trajectories apart."),
    click.option(
        "--layout",
        type=click.Choice(["long", "columns", "rows"]),
        help="A row for each observation, a column for each arm, or a row for each trajectory.",
    ),
    click.option("--only", metavar="ARMS", help="Keep these arms."),
    click.option(
        "--f",
        "f",
        metavar="REWARDS",
        help="As up=1,down=0. In rain+snow=1,*=0 the + joins names, and * is all others.",
    ),
    click.option("--cut", metavar="NUMBERS", help="Make states of numbers: 0 gives ≤0 and >0."),
    click.option("--missing", metavar="VALUES", help="These mark a missing value, as NA does."),
    click.option("--step", metavar="TIME", help="One step, as 1, 5min, 1d, 1month, business-day."),
    click.option("--rested", is_flag=True, help="An arm moves only when it is pulled."),
    click.option(
        "--changes-only/--every-step",
        default=None,
        help="The log has a row only for each change of state, or for every step.",
    ),
    click.option("--trust-gaps", is_flag=True, help="No gap depends on the state that it hides."),
    click.option("--dates", metavar="ORDER", help='day-first, month-first, or as "%d.%m.%Y".'),
    click.option("--timezone", metavar="NAME", help="The zone of local times, as Europe/Paris."),
    click.option("--allowed", metavar="MODEL", help="Steps where it has a zero never occur."),
)
_TRACE = re.compile(rb"(\xef\xbb\xbf)?\s*\{")


def log_options(command: Command) -> Command:
    """Adds LOG and the options that say how to read it, and passes `read`, which reads it."""

    @functools.wraps(command)
    def run(path: str, allowed: str | None, **given: Any) -> Any:
        from mbproof.files.logs import LogOptions
        from mbproof.files.text import split_sheet

        names = [item.name for item in fields(LogOptions) if item.name in given]
        reading = LogOptions(**{name: given.pop(name) for name in names})
        log = split_sheet(path)[0]
        for output in (value for value in given.values() if isinstance(value, Path)):
            if output.is_file() and log.exists() and output.samefile(log):
                raise InputError(f"{output} is the log itself; choose another name")
        return command(read=functools.partial(_read, path, reading, allowed), **given)

    return decorate(run, _OPTIONS)


def _read(
    path: str, reading: "LogOptions", allowed: str | None, for_model: bool = False, **assumed: Any
) -> tuple["StateLog", "UnknownChain"]:
    """The log, and what is known of its chains. `assumed` are options of `UnknownChain`."""
    from mbproof.files.logs import MAX_BYTES, read_log
    from mbproof.files.text import Source
    from mbproof.inference.chain import UnknownChain
    from mbproof.model import load
    from mbproof.model.numbers import exact_text

    if reading.dates not in (None, "day-first", "month-first") and "%" not in (reading.dates or ""):
        raise InputError('--dates takes day-first, month-first, or a format such as "%d.%m.%Y"')
    model = None if allowed is None else load(allowed)
    source = Source(path, MAX_BYTES)
    with terminal.progress("Reading the log"):
        if _TRACE.match(source.read(64)):
            log = _log_of_trace(source, replace(reading, for_model=for_model))
        else:
            if model and reading.changes_only is None and not model.support.diagonal().any():
                reading = replace(reading, changes_only=False)
            known = zip(model.states, map(exact_text, model.exact_f), strict=True) if model else ()
            log = read_log(source, replace(reading, known=dict(known), for_model=for_model))
    f = {state: _reward(state, text) for state, text in log.rewards.items()}
    if len(set(f.values())) < 2:
        raise InputError("all the states have the same reward; give two different ones in --f")
    traced = {} if for_model else log.settings or {}
    if model is not None:
        assumed["allowed"] = model
    inherited = ["allowed", "order"]
    if assumed.get("order") in (None, traced.get("order", 1)):  # a return time is about one order
        inherited.append("return_time")
    assumed = {name: traced[name] for name in inherited if name in traced} | assumed
    return log, UnknownChain(f, **assumed)


def _reward(state: str, text: str) -> Fraction | float:
    from mbproof.model.numbers import to_exact, to_float

    with located(f"the reward of state {quoted(state)}"):
        reward = to_exact(text)
    return reward if isinstance(reward, Fraction) else to_float(reward)


def _log_of_trace(source: "Source", reading: "LogOptions") -> "StateLog":
    from mbproof.bandit.live.headers import ChainHeader, trajectories
    from mbproof.bandit.live.trace import parse_trace
    from mbproof.files.logs import LogOptions, StateLog, chosen_arms
    from mbproof.files.logs.states import MAX_STATES

    if b'"format"' not in source.read(2**16).partition(b"\n")[0]:
        raise InputError(f"{source.name} holds JSON, but no trace; save the log as CSV")
    if replace(reading, only=None, rested=False, for_model=False) != LogOptions():
        raise InputError(f"{source.name} is a trace, which needs no options on columns or times")
    trace = parse_trace(source)
    header, names = trace.header, chosen_arms([*map(str, range(trace.header.arms))], reading.only)
    remarks: list[str]
    settings: dict[str, Any] = {"delta": header.rule.delta}
    if isinstance(header, ChainHeader):
        rewards = dict(
            zip(map(str, header.chain.states), map(str, header.chain.rewards), strict=True)
        )
        remarks, rested = list[str](), header.rested
        settings |= vars(header.goal) | {
            name: value for name, value in header.assumed.items() if value is not None
        }
    else:
        (rewards, remarks), rested = _states_of_trace(header.model), True
    if len(rewards) > MAX_STATES:
        raise InputError(f"the trace's {len(rewards)} states are past the limit of {MAX_STATES}")
    codes, times = trajectories(header, trace.arms, trace.levels)
    moves = "only when it is pulled" if rested else "while others are pulled"
    read = f"Read a trace of {len(trace.arms):,} pulls. An arm moves {moves}."
    arms = {name: codes[int(name)] for name in names}
    if not reading.for_model:
        read += " Options that are not given are those of its run."
    remarks = [read, *remarks]
    return StateLog(
        arms, rewards, remarks, lambda arm, at: f"pull {times[int(arm)][at]:,}", settings
    )


def _states_of_trace(model: "Model") -> tuple[dict[str, str], list[str]]:
    """A state for each level of reward, as that is all that a trace records."""
    from mbproof.bandit.arms.rewards import Rewards
    from mbproof.model.numbers import exact_text

    levels = Rewards(model)
    rewards = {
        "+".join(
            s for s, at in zip(model.states, levels.level_of_state, strict=True) if at == level
        ): exact_text(reward)
        for level, reward in enumerate(levels.exact)
    }
    merged = "States with the same reward are taken as one, which may not leave a Markov chain."
    return rewards, [merged] * (not levels.identify_states)
