"""A pull is counted and recorded once or not at all, whatever happens around it."""

import copy
import itertools
import os
import pickle
import shutil
import signal
import sys
import threading
from contextlib import contextmanager, suppress

import pytest

from mbproof import InputError, TrackAndStop
from mbproof.bandit.live.trace import read_trace
from tests.bandit_arms import CHANNEL

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or resource limits")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


def pull(run):
    """The next of a fixed sequence of pulls, in which the arms stay close."""
    run.observe(run.time % 2, run.time // 4 % 2)


def begin(path, pulls=6, **settings):
    run = TrackAndStop(CHANNEL, 2, 1e-100, trace=path, **settings)
    while run.time < pulls:
        pull(run)
    return run


def summary(run):
    return repr((run.time, run.state, run.fit, run.conclusion))


@contextmanager
def child(work):
    """A forked process that has done `work`, and is killed after the block. Gives its message."""
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            try:
                message = repr(kept := work())  # noqa: F841 (keeps a run, and its lock, alive)
            except Exception as error:
                message = str(error)
            os.write(writer, message.encode())
            signal.pause()
        finally:
            os._exit(0)
    os.close(writer)
    try:
        yield os.read(reader, 4096).decode()
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(reader)


def interrupted_at(step, call):
    """Raise KeyboardInterrupt at this line of the call; None if the call has fewer."""
    lines, earlier = itertools.count(), sys.gettrace()

    def tracer(frame, event, _):
        if frame.f_globals["__name__"].rpartition(".")[2] not in WATCHED:
            return None
        if event == "line" and next(lines) == step:
            raise KeyboardInterrupt
        return tracer

    sys.settrace(tracer)
    try:
        call()
    except KeyboardInterrupt as interrupt:
        return interrupt
    finally:
        sys.settrace(earlier)
    return None


WATCHED = ("run", "live", "trace", "appending", "decider", "loop", "fit", "guards")


@pytest.mark.parametrize("case", ["untraced", "traced", "last pull", "torn", "unended", "twice"])
def test_an_interrupt_at_any_line(tmp_path, case):
    cap = 7 if case == "last pull" else 9
    whole = begin(tmp_path / "whole", cap, max_pulls=cap)
    for step in itertools.count():
        path = None if case == "untraced" else tmp_path / str(step)
        run = begin(path, max_pulls=cap)
        if case in ("torn", "unended"):
            run.close()
            text = path.read_bytes()
            path.write_bytes(text + b'{"t": 7, "a' if case == "torn" else text[:-1])
            run = TrackAndStop.resume(path)
        # A notebook keeps the last traceback, and all that it refers to.
        traceback = interrupted_at(step, lambda run=run: run.observe(0, 1))
        if traceback is None:
            break
        if case == "twice":
            interrupted_at(step * 7 % 60, lambda run=run: run.done)
        assert run.time in (6, 7)
        if path:
            assert len(read_trace(path).arms) == run.time
        while not run.done:
            pull(run)
        assert summary(run) == summary(whole)
        if path:
            assert path.read_bytes() == (tmp_path / "whole").read_bytes()
    assert step > 15


@posix
def test_real_signals(path):
    run, armed, interrupts = begin(path), False, 0

    def handler(*_):
        if armed:
            str(run)  # a handler may look at the run
            raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGALRM, handler)
    try:
        while interrupts < 100:
            try:
                armed = True
                signal.setitimer(signal.ITIMER_REAL, 1e-5 + 3e-6 * interrupts)
                while True:
                    pull(run)
            except KeyboardInterrupt:
                armed, interrupts = False, interrupts + 1
            assert run.state.time == run.time
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
    whole = begin(path.with_name("whole"), run.time)
    assert summary(run) == summary(whole)
    assert path.read_bytes() == path.with_name("whole").read_bytes()


def test_threads_take_turns(path):
    run = TrackAndStop(CHANNEL, 4, 1e-100, trace=path)

    def work(arm):
        for time in range(500):
            run.next_arm()
            run.observe(arm, time // 2 % 2)
            if time % 50 == 0:
                state = run.state
                assert state.pulls.sum() == state.time

    threads = [threading.Thread(target=work, args=[arm]) for arm in range(4)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert run.state.pulls.tolist() == [500] * 4
    assert summary(TrackAndStop.resume(path)) == summary(run)


def test_a_pull_is_kept_when_the_users_threshold_fails(path):
    levels = [1e9]
    run = begin(path, threshold=lambda state, a, b: levels[0])
    levels.clear()
    with pytest.raises(InputError, match="IndexError") as caught:
        pull(run)
    assert "Pull 7 was counted" in caught.value.__notes__[0]
    run.save_trace(path.with_name("saved"))
    levels.append(1e9)
    pull(run)
    assert run.state.time == len(read_trace(path.with_name("saved")).arms) == 8


def test_reading_never_writes(path):
    begin(path).close()
    path.write_bytes(text := path.read_bytes() + b'{"t": 7, "a')
    path.chmod(0o444)
    assert TrackAndStop.resume(path).time == 6
    assert path.read_bytes() == text
    assert list(path.parent.iterdir()) == [path]


@posix
@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_a_second_process_is_refused_until_the_first_dies(path, link):
    begin(path.with_name("compiled"))
    name = path.with_name("other name") if link else path
    with child(lambda: begin(path)):
        if link:
            link(path, name)
        text, run = path.read_bytes(), TrackAndStop.resume(name)
        for write in (run.next_arm, lambda: pull(run), lambda: run.resume(name, max_pulls=99)):
            with pytest.raises(InputError, match="another process is writing"):
                write()
        assert (run.time, path.read_bytes()) == (6, text)
    pull(run)
    assert TrackAndStop.resume(path).time == 7


@posix
def test_a_forked_child_neither_writes_nor_keeps_the_lock(path):
    run = begin(path)
    with child(lambda: pull(run)) as first:
        assert "another process is writing" in first
        with child(lambda: pull(TrackAndStop.resume(path))) as second:
            assert "another process is writing" in second
        run.close()
        with child(lambda: pull(TrackAndStop.resume(path))) as third:
            assert third == "None"
    assert TrackAndStop.resume(path).time == 7


@posix
def test_a_notebook_resumes_its_own_run(path):
    earlier = begin(path, max_pulls=9)
    TrackAndStop.resume(path).next_arm()
    pull(earlier)
    later = TrackAndStop.resume(path)
    pull(later)
    with pytest.raises(InputError, match="continued by another run"):
        pull(earlier)
    earlier.close()
    with child(lambda: pull(TrackAndStop.resume(path))) as message:
        assert "another process is writing" in message
    pull(later)
    with child(lambda: TrackAndStop.resume(path, max_pulls=20)) as message:
        assert "Running, after 9 pulls" in message
    assert earlier.time == 7


def test_a_pull_as_long_as_the_torn_line_that_it_replaced_is_kept(path):
    begin(path).close()
    path.write_bytes(path.read_bytes() + b"\0" * len(b'{"t": 7, "arm": 0, "reward": 1}\n'))
    first, second = TrackAndStop.resume(path), TrackAndStop.resume(path)
    second.next_arm()
    pull(first)
    with pytest.raises(InputError, match="another run"):
        second.observe(1, 0)
    assert summary(TrackAndStop.resume(path)) == summary(first)


@posix
@pytest.mark.parametrize(
    "mishap, cause",
    [
        (os.remove, "moved or deleted"),
        (lambda path: os.rename(path, f"{path}.old"), "moved or deleted"),
        (lambda path: os.replace(shutil.copy(path, f"{path}.new"), path), "replaced"),
        (lambda path: os.truncate(path, 400), "edited"),
    ],
)
def test_a_run_that_loses_its_trace_says_so_and_can_save_another(path, mishap, cause):
    run = begin(path)
    mishap(path)
    for _ in range(2):
        with pytest.raises(InputError, match=cause):
            pull(run)
    run.save_trace(path.with_name("saved"))
    pull(run)
    assert summary(TrackAndStop.resume(path.with_name("saved"))) == summary(begin(None, 7))


def test_a_change_of_folder_does_not_lose_the_trace(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    run = begin(path.name)
    monkeypatch.chdir(path.parent.parent)
    pull(run)
    assert TrackAndStop.resume(path).time == 7


@contextmanager
def disk_of(size):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@posix
def test_a_full_disk(path):
    run = begin(path, max_pulls=7)
    text = path.read_bytes()
    for room in range(32):
        with suppress(OSError), disk_of(len(text) + room):
            pull(run)
        assert (run.time, path.read_bytes()) == (6, text)
    with pytest.warns(match="not the outcome"), disk_of(len(text) + 40):
        pull(run)
    assert (
        summary(TrackAndStop.resume(path)) == summary(run) == summary(begin(None, 7, max_pulls=7))
    )


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda run: pickle.loads(pickle.dumps(run))])
def test_a_copy_is_a_run_of_its_own(path, clone):
    run = begin(path)
    pull(twin := clone(run))
    assert (run.time, summary(twin)) == (6, summary(begin(None, 7)))
    with pytest.raises(InputError, match="another run"):
        pull(run)
