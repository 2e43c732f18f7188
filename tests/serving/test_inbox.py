"""Jobs between cycles: in order, and never at the cost of a cycle."""

import signal
import threading
import time
from collections import Counter

import pytest

from softsense_agent.serving.inbox import Inbox
from tests.support.agents import agent_thread, write_configuration
from tests.support.commands import wait_until


def test_jobs_that_come_too_near_a_cycle_follow_it_in_order():
    inbox, done = Inbox(), []
    late = threading.Timer(0.05, inbox.submit, [lambda: done.append(1)])
    late.start()
    assert not inbox.serve_one(30, start_within=0.001)
    inbox.submit(lambda: done.append(2))
    assert not inbox.serve_one(0, start_within=0)
    inbox.submit(lambda: done.append(3))
    assert (done, inbox.waiting) == ([], 3)
    assert [inbox.serve_one(0, start_within=30) for _ in range(4)] == [True, True, True, False]
    assert done == [1, 2, 3]


def test_a_stop_cancels_a_job_that_was_kept_for_later():
    inbox = Inbox()
    job = inbox.submit(lambda: None)
    inbox.serve_one(0, start_within=0)
    inbox.close()
    assert job.cancelled()


def test_a_stop_in_the_midst_of_a_submit_cancels_that_job_too():
    class ClosingMidway(Inbox):
        @property
        def waiting(self):
            self.close()
            return 0

    assert ClosingMidway().submit(lambda: None).cancelled()


@pytest.fixture
def on_signal():
    """Run a function as a signal handler, 20 ms from now."""

    def arm(handler):
        signal.signal(signal.SIGUSR1, lambda *_: handler())
        threading.Timer(0.02, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1]).start()

    before = signal.getsignal(signal.SIGUSR1)
    yield arm
    signal.signal(signal.SIGUSR1, before)


def test_a_wait_that_is_held_up_past_its_end_still_ends(on_signal):
    """A busy box can hold it up at any point. A slow signal handler does so on demand."""
    inbox, held_up = Inbox(), []
    rescue = threading.Timer(10, inbox.submit, [lambda: None])
    rescue.start()
    on_signal(lambda: held_up.append(time.sleep(0.3)))
    assert not inbox.serve_one(0.2)
    wait_until(lambda: held_up)
    rescue.cancel()


def test_a_job_from_a_signal_handler_ends_the_wait(on_signal):
    inbox = Inbox()
    on_signal(lambda: inbox.submit(lambda: None))
    assert inbox.serve_one(30)


def test_a_flood_of_jobs_leaves_the_second_half_of_each_pause_free(tmp_path, plant):
    def job():
        time.sleep(0.05)
        return agent.journal.last_seq

    with agent_thread(write_configuration(tmp_path, plant, None, period="400ms")) as agent:
        jobs = [agent.inbox.submit(job) for _ in range(16)]
        assert max(Counter(each.result(30) for each in jobs).values()) <= 5


def test_an_agent_that_is_always_late_still_serves_jobs(tmp_path, plant):
    with agent_thread(write_configuration(tmp_path, plant, None, period="2ms")) as agent:
        read = agent._acquisition.read
        agent._acquisition.read = lambda: time.sleep(0.01) or read()
        assert [agent.inbox.submit(lambda n=n: n).result(30) for n in range(5)] == [*range(5)]
