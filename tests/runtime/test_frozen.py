from pathlib import Path

from softsense_agent.clock import Clock
from softsense_agent.config.loading import decode_config
from softsense_agent.quality import Reason
from softsense_agent.runtime.frozen import FrozenWatch
from softsense_agent.sources.base import Reading


class Minutes(Clock):
    passed = 0

    def monotonic(self):
        return 60.0 * self.passed


def test_a_signal_is_bad_once_it_has_stood_still_for_its_limit_and_a_dropout_does_not_hide_it():
    signals = {"ph": {"holding": 0, "stuck_after": "3min"}, "valve": {"holding": 2}}
    signals = {name: keys | {"type": "float32"} for name, keys in signals.items()}
    document = {"name": "a", "modbus": [{"url": "tcp://127.0.0.1:5020", "signals": signals}]}
    clock, seen = Minutes(), []
    watch = FrozenWatch(decode_config(document, Path("agent.toml")).stuck_limits, clock)
    for minute, value in enumerate([7.0, 7.1, 7.1, None, 7.1, 7.1, 7.2]):
        clock.passed = minute
        ph = Reading.bad(Reason.NO_REPLY) if value is None else Reading(value)
        readings = {"ph": ph, "valve": Reading(1.0)}
        watch.apply(readings)
        seen.append(readings["ph"].reason)
        assert readings["valve"].quality == "good"
    assert seen == [None, None, None, "no_reply", None, "stuck", None]
