"""The JSON messages on an agent's topics. Times are RFC 3339 in UTC."""

from typing import Literal, TypeVar

import msgspec

from softsense_agent.core.alarms import Alarm
from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.estimates import LabOutcome
from softsense_agent.core.quality import Quality
from softsense_agent.core.readings import LinkHealth

LARGEST_REQUEST = 4096
LAB_ONLY = "lab-only"  # stands for the model's id while a sensor has none
SEND_AGAIN = "Send it again later"  # in a refusal whose cause is not the result itself


class FigureValue(msgspec.Struct, frozen=True, omit_defaults=True):
    """A further number that goes with an estimate. Judge it by its own quality.

    The numbers are null when it is bad, and `low` and `high` also if it has no interval.
    """

    value: float | None
    low: float | None
    high: float | None
    unit: str
    quality: Quality
    source: str = ""


class EstimateMessage(msgspec.Struct, frozen=True, omit_defaults=True):
    """One estimate with its 90% interval. Do not act on it after `valid_until`."""

    seq: int
    time: str
    valid_until: str
    value: float | None
    low: float | None
    high: float | None
    unit: str
    quality: Quality
    reasons: tuple[str, ...]
    model: str
    figures: dict[str, FigureValue] = msgspec.field(default_factory=dict)


class SignalValue(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The value is null when the quality is bad. There is a reason unless it is good."""

    value: float | None
    quality: Quality
    reason: str | None = None


class SignalsMessage(msgspec.Struct, frozen=True):
    """Every signal in one cycle."""

    seq: int
    time: str
    signals: dict[str, SignalValue]


class AlarmMessage(msgspec.Struct, frozen=True):
    """A sensor's alarms, gravest first, as of the cycle in which they last changed.

    With a reference analyzer, `value` is the best one. `analyzer` then says what is wrong with the
    analyzer, if anything, and `analyzer_error` by how much it reads high.
    """

    seq: int
    time: str
    active: bool
    alarms: tuple[Alarm, ...]
    value: float | None
    low_limit: float | None
    high_limit: float | None
    analyzer: str = ""
    analyzer_error: float | None = None


class ScoreStatus(msgspec.Struct, frozen=True):
    """Recent errors against the lab, beside those of holding the last lab value."""

    lab_results: int
    rmse: float | None
    hold_rmse: float | None
    drift: bool
    last_lab_time: str | None


class RivalStatus(msgspec.Struct, frozen=True):
    """A model beside the one in service, and both errors on lab results that neither has seen.

    `running` is false while it catches up with the journal, and once it is only kept on disk.
    """

    model: str
    running: bool
    value: float | None = None
    lab_results: int = 0
    needed: int = 0
    rmse: float | None = None
    rmse_in_service: float | None = None


class ModelChange(msgspec.Struct, frozen=True):
    """`version` rises by one with each change to a sensor's models."""

    version: int
    time: str
    text: str
    by: str
    why: str


class VerdictStatus(msgspec.Struct, frozen=True):
    """What training said of the model in service. `outcome` is fit, no_better or too_few."""

    outcome: str
    text: str


class SensorStatus(msgspec.Struct, frozen=True):
    """`suspects` says what is wrong with its inputs, even where the estimate is still good.

    `results_needed` counts the lab results that a first model still needs at least. It is 0 for a
    sensor that has a model, and null from an agent of release 0.1.0.
    """

    model: str
    target: str
    unit: str
    value: float | None
    quality: Quality
    reasons: tuple[str, ...]
    alarms: tuple[Alarm, ...]
    score: ScoreStatus
    shadow: RivalStatus | None = None
    previous: RivalStatus | None = None
    last_change: ModelChange | None = None
    suspects: tuple[str, ...] = ()
    analyzer: str = ""  # what is wrong with its reference analyzer, if anything
    results_needed: int | None = None
    verdict: VerdictStatus | None = None
    # The signal of each input that has another name.
    renamed_inputs: dict[str, str] = msgspec.field(default_factory=dict)

    @property
    def first_model(self) -> str:
        """How far a sensor with no model is from its first, or nothing if it has one."""
        if self.model != LAB_ONLY:
            return ""
        if self.shadow:
            return "The first model is in shadow, until new lab results show that it does better."
        if needed := self.results_needed:
            return f"A first model needs at least {needed} more lab result{'s' * (needed > 1)}."
        return "There are enough lab results for `softsense retrain` to try a first model."


class DeliveryStatus(msgspec.Struct, frozen=True):
    """`backlog` counts the messages that wait in the journal for the broker.

    `unconfirmed` counts those that it acknowledged but may have discarded. `session_expiry` is
    for how many seconds it keeps lab results for an absent agent, or null if it does not say.
    """

    connected: bool
    protocol: str | None
    backlog: int
    problem: str | None
    unconfirmed: int = 0
    session_expiry: int | None = None


class JournalStatus(msgspec.Struct, frozen=True):
    """`dropped` counts the messages ever given up unsent, for want of room or through damage."""

    size: int
    max_size: int
    dropped: int
    problem: str | None


class StatusMessage(msgspec.Struct, frozen=True, omit_defaults=True):
    """The agent's health. The will, which the broker sends for a lost agent, has only `online`."""

    online: bool
    time: str | None = None
    seq: int | None = None
    version: str | None = None
    started: str | None = None
    period: float | None = None
    missed_cycles: int | None = None
    sensors: dict[str, SensorStatus] = msgspec.field(default_factory=dict)
    links: tuple[LinkHealth, ...] = ()
    # When each signal that is out of service returns by itself.
    out_of_service: dict[str, str] = msgspec.field(default_factory=dict)
    delivery: DeliveryStatus | None = None
    journal: JournalStatus | None = None
    # What is wrong with each output that is failing.
    outputs: dict[str, str] = msgspec.field(default_factory=dict)


class Request(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What someone asks of an agent. The answer repeats `id`.

    `by` is a name for the journal, and proves nothing.
    """

    id: str | int | None = None
    by: str = ""


class Answer(msgspec.Struct, frozen=True, kw_only=True):
    id: str | int | None = None
    accepted: bool
    detail: str


class LabMessage(Request, frozen=True, kw_only=True):
    """A result for the sample taken at `time`, which is plant time if it has no offset.

    A second result for the same time corrects the first, and a null value withdraws it. Both may
    be as typed: "31/05/2024 8:00", "1,4" or "<0.05". A result `from_file` never brings back a value
    that was corrected or withdrawn. A `dry_run` is answered alike, and changes nothing.
    """

    time: str
    value: float | str | None
    unit: str = ""
    from_file: bool = False
    dry_run: bool = False


class LabAnswerMessage(Answer, frozen=True, kw_only=True):
    """What became of a lab result. `estimate` is the one at its sampling time."""

    outcome: LabOutcome = LabOutcome.REFUSED
    time: str | None = None
    value: float | None = None
    estimate: float | None = None


class ServiceMessage(Request, frozen=True, kw_only=True):
    """Take a signal out of service for a duration such as "30min". "0s" puts it back."""

    signal: str
    duration: str
    why: str = ""


class WhyMessage(Request, frozen=True, kw_only=True):
    """Ask why the estimate at `at`, or the latest, has moved. `since` is a duration or a time."""

    since: str = "6h"
    at: str = ""


class Part(msgspec.Struct, frozen=True):
    """One part of an estimate's change. An input goes by its signal's name."""

    name: str
    kind: Literal["input", "time_of_day", "lab", "others"]
    change: float


class WhyAnswer(Answer, frozen=True, kw_only=True):
    """The parts add up to `after` less `before`, and `detail` has them in a sentence."""

    since: str | None = None
    at: str | None = None
    before: float | None = None
    after: float | None = None
    unit: str = ""
    parts: tuple[Part, ...] = ()
    notes: tuple[str, ...] = ()


R = TypeVar("R", bound=Request)


def decode_request(payload: bytes, kind: type[R], largest: int = LARGEST_REQUEST) -> R:
    if len(payload) > largest:
        raise ValueError(f"the message is over the limit of {largest} bytes.")
    try:
        # Not strict, because laboratory systems often send a number in quotes.
        return msgspec.json.decode(payload.decode("utf-8-sig"), type=kind, strict=False)
    except UNDECODABLE as error:
        needed = ", ".join(each.name for each in msgspec.structs.fields(kind) if each.required)
        raise ValueError(f"send a JSON object with {needed}. {error}.") from None
