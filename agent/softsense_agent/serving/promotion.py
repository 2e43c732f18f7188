"""Which of a sensor's models has which role, and every rule that changes that. It does no I/O.

    event                                     current    shadow   previous
    push                                      .          pushed   .
    push --now; promote; the shadow is better that one   none     the old current, watched
    the shadow does no better                 .          none     .
    rollback; the previous is clearly better  previous   (*)      the configured model
    the watch is passed                       .          .        no longer runs
    another model is configured               that one   none     the old current, if pushed

(*) A rollback by hand also ends the shadow.

The shadow and a watched previous model are rivals: they run beside the current one, and are judged
against it on the same lab results. That is done after each result, so a lower error alone would
sooner or later promote a model by luck. A rival must also be nearer to the lab consistently.
"""

import math
from collections.abc import Sequence
from enum import Enum, auto
from typing import Literal, NamedTuple, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from softsense_agent.core.arrays import Floats
from softsense_agent.core.digits import significant
from softsense_agent.core.messages import ModelChange
from softsense_agent.sensor import LabComparison
from softsense_agent.sensor.correction.learning import KEPT_COMPARISONS

ROLES_FORMAT = 1
RivalRole = Literal["shadow", "previous"]

# Counts of lab results.
LONGEST_SHADOW = 40
WATCHED_RESULTS = 30
FEWEST_TO_RETURN = 5

# Ratios of the two errors, and the lead that must go with each.
_AHEAD = 0.99
_BETTER, _BETTER_LEAD = 0.95, 1.3
_CLEARLY_BETTER, _CLEAR_LEAD = 0.8, 2.0
_SMALL_SAMPLE = 6.0  # few results must show a larger lead
_ENOUGH_ANSWERS = 0.8


class ModelRoles(msgspec.Struct, frozen=True, kw_only=True):
    """Models are named by id. The previous one runs beside the current while that is watched."""

    format: int = ROLES_FORMAT
    configured: str
    configured_path: str
    current: str
    shadow: str | None = None
    shadow_since: float = 0.0
    previous: str | None = None
    watched_since: float | None = None
    change: ModelChange | None = None

    @property
    def version(self) -> int:
        return self.change.version if self.change else 0

    @property
    def rivals(self) -> dict[RivalRole, str]:
        """The id of each model that should run beside the one in service, by role."""
        watched = None if self.watched_since is None else self.previous
        roles: dict[RivalRole, str | None] = {"shadow": self.shadow, "previous": watched}
        return {role: model for role, model in roles.items() if model}

    def with_shadow(self, model: str | None, now: float = 0.0) -> Self:
        return replace(self, shadow=model, shadow_since=now)

    def promoted(self, model: str, now: float) -> Self:
        return replace(self, current=model, shadow=None, previous=self.current, watched_since=now)

    def rolled_back(self) -> Self:
        """The configured model is always the last resort."""
        current = self.previous or self.configured
        previous = None if current == self.configured else self.configured
        shadow = None if self.shadow == current else self.shadow
        return replace(self, current=current, shadow=shadow, previous=previous, watched_since=None)

    def without(self, model: str) -> Self:
        roles = self.with_shadow(None) if model == self.shadow else self
        if model == self.previous:
            return replace(roles, previous=None, watched_since=None)
        return roles

    def has_configuration_of(self, other: Self) -> bool:
        return (self.configured, self.configured_path) == (other.configured, other.configured_path)


class RoleChange(NamedTuple):
    """New roles, with the words that the journal and the operator get."""

    roles: ModelRoles
    text: str
    why: str = ""


def admit(roles: ModelRoles, model: str, at_once: bool, now: float) -> RoleChange:
    """Place a pushed or promoted model. The roles are the same if it has that place already."""
    if model == roles.current:
        return RoleChange(roles, f"{model} is in service already")
    if at_once:
        text = f"{model} is in service, in place of {roles.current}"
        return RoleChange(roles.promoted(model, now), text)
    if model == roles.shadow:
        return RoleChange(roles, f"{model} is in shadow already")
    text = f"{model} runs in shadow beside {roles.current}"
    text += f", in place of {roles.shadow}" if roles.shadow else ""
    return RoleChange(roles.with_shadow(model, now), text)


def roll_back(roles: ModelRoles, only_shadow: bool) -> RoleChange | None:
    """Go back to the previous model and end any shadow. Return None if there is neither."""
    after = (roles if only_shadow else roles.rolled_back()).with_shadow(None)
    done = [_back_in_service(roles, after)] if after.current != roles.current else []
    if roles.shadow:
        done.append(f"{roles.shadow} has left the shadow")
    return RoleChange(after, "; ".join(done)) if done else None


def reconfigure(roles: ModelRoles, configured: ModelRoles, new_quantity: bool) -> RoleChange:
    """Serve a newly configured model. A rollback brings back the pushed one that it displaces.

    But no rollback may bring back a model of the sensor's old quantity.
    """
    displaced = roles.current not in (roles.configured, configured.current)
    after = replace(configured, previous=roles.current if displaced and not new_quantity else None)
    return RoleChange(after, f"{after.current} is in service", "the configured model changed")


def _back_in_service(before: ModelRoles, after: ModelRoles) -> str:
    return f"{after.current} is back in service, in place of {before.current}"


class Decision(Enum):
    WAIT = auto()
    TAKE_RIVAL = auto()
    DISMISS_RIVAL = auto()


class Standing(NamedTuple):
    """A rival beside the model in service."""

    results: int = 0
    rmse: float | None = None
    rmse_in_service: float | None = None
    lead: float = 0.0  # Student's t of how much nearer to the lab the rival was
    answered: float = 0.0  # the share of results for which it had an estimate
    answered_in_service: float = 0.0

    @property
    def is_ahead(self) -> bool:
        """Enough to earn a place in shadow."""
        return self._wins(_AHEAD, 0.0)

    @property
    def is_better(self) -> bool:
        return self._wins(_BETTER, _BETTER_LEAD + _SMALL_SAMPLE / max(self.results, 1))

    @property
    def is_clearly_better(self) -> bool:
        return self._wins(_CLEARLY_BETTER, _CLEAR_LEAD)

    @property
    def is_clearly_worse(self) -> bool:
        other_side = Standing(
            self.results,
            self.rmse_in_service,
            self.rmse,
            -self.lead,
            self.answered_in_service,
            self.answered,
        )
        return other_side.is_clearly_better

    def figures(self, rival: str, in_service: str, results: str = "lab results") -> str:
        if self.rmse is None or self.rmse_in_service is None:
            return f"there were no {results} to compare {rival} with {in_service} on"
        return (
            f"on {self.results} {results}, the RMSE of {rival} was {significant(self.rmse)}"
            f"{_share(self.answered)} and that of {in_service} {significant(self.rmse_in_service)}"
            f"{_share(self.answered_in_service)}"
        )

    def _wins(self, ratio: float, lead: float) -> bool:
        if self.rmse is None or self.rmse_in_service is None or self.answered < _ENOUGH_ANSWERS:
            return False
        is_nearer = self.rmse <= ratio * self.rmse_in_service and self.lead >= lead
        return is_nearer or self.answered_in_service < 0.5


def judge_shadow(standing: Standing, needed: int) -> Decision:
    if standing.results < needed:
        return Decision.WAIT
    if standing.is_better:
        return Decision.TAKE_RIVAL
    is_over = standing.is_clearly_worse or standing.results >= LONGEST_SHADOW
    return Decision.DISMISS_RIVAL if is_over else Decision.WAIT


def judge_previous(standing: Standing) -> Decision:
    """Judge the model that was replaced, on the results since then."""
    if standing.results >= FEWEST_TO_RETURN and standing.is_clearly_better:
        return Decision.TAKE_RIVAL
    return Decision.DISMISS_RIVAL if standing.results >= WATCHED_RESULTS else Decision.WAIT


def after_result(
    roles: ModelRoles, role: RivalRole, standing: Standing, needed: int, ready: bool, now: float
) -> RoleChange | None:
    """Return the change that a rival's standing calls for, if any.

    A shadow is judged from `needed` results on. No rival takes over unless it is `ready`,
    which means that it has an estimate at this moment.
    """
    decision = judge_shadow(standing, needed) if role == "shadow" else judge_previous(standing)
    rival = roles.rivals[role]
    match role, decision:
        case "shadow", Decision.TAKE_RIVAL if ready:
            after, text, _ = admit(roles, rival, True, now)
        case "shadow", Decision.DISMISS_RIVAL:
            after, text = roles.with_shadow(None), f"{rival} did no better, and has left the shadow"
        case "previous", Decision.TAKE_RIVAL if ready:
            after = roles.rolled_back()
            text = _back_in_service(roles, after)
        case "previous", Decision.DISMISS_RIVAL:
            after = replace(roles, watched_since=None)
            text = f"{roles.current} has passed its watch"
        case _:
            return None
    return RoleChange(after, text, standing.figures(rival, roles.current))


def judged_period(roles: ModelRoles, role: RivalRole, trained_until: float) -> tuple[float, float]:
    """Return `after` and `since` for `compare`. No result counts that either model was trained on.

    A shadow is also judged on results from before its push; a previous model only on later ones.
    """
    if role == "shadow":
        return trained_until, roles.shadow_since
    return max(trained_until, roles.watched_since or 0.0), -math.inf


def standing_of(measured: Floats, rival: Floats, in_service: Floats, held: Floats) -> Standing:
    """A model is NaN where it had no estimate, and is then scored by the last lab value, `held`."""
    estimates = np.array([rival, in_service])
    errors = np.abs(np.where(np.isnan(estimates), held, estimates) - measured)
    scored = np.isfinite(errors).all(axis=0)
    if not scored.any():
        return Standing()
    errors, count = errors[:, scored], int(scored.sum())
    gains = errors[1] - errors[0]
    spread = float(gains.std(ddof=1)) if count > 1 else math.inf
    lead = float(gains.mean()) * math.sqrt(count) / max(spread, 1e-300)
    rmse, rmse_in_service = np.sqrt((errors**2).mean(axis=1)).tolist()
    answered, answered_in_service = np.isfinite(estimates[:, scored]).mean(axis=1).tolist()
    return Standing(count, rmse, rmse_in_service, lead, answered, answered_in_service)


def compare(
    rival: Sequence[LabComparison], in_service: Sequence[LabComparison], after: float, since: float
) -> Standing:
    """Compare on the results sampled later than `after`.

    Those before `since` count only from when both models had begun to give estimates.
    """
    both = (rival, in_service)
    start = min(max(each[0].time if each else math.inf for each in both), since)
    start = max([start, *(each[0].time for each in both if len(each) == KEPT_COMPARISONS)])
    results = {
        each.time: each
        for each in (*rival, *in_service)
        if each.time > after and each.time >= start
    }
    estimates = [{each.time: each.estimate for each in side} for side in both]
    rows = [
        (each.value, estimates[0].get(time), estimates[1].get(time), each.held)
        for time, each in results.items()
    ]
    return standing_of(*np.array(rows, float).reshape(-1, 4).T)


def _share(answered: float) -> str:
    return "" if answered == 1 else f" (with an estimate for only {answered:.0%})"
