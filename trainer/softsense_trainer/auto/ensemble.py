"""Fitted members, and all of them together as a model's heads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from softsense_agent.arrays import Floats
from softsense_trainer.auto.scales import Scale
from softsense_trainer.auto.views import Limiter
from softsense_trainer.graph import Graph
from softsense_trainer.networks import Network


@dataclass(frozen=True)
class Bend:
    """A network's part of a member: size × network(limited features @ mixing)."""

    mixing: Floats
    network: Network
    weights: Floats
    size: float = 1.0


@dataclass(frozen=True)
class Member:
    """A linear model of the limited features, with or without a network beside it."""

    limiter: Limiter
    scale: Scale
    slopes: Floats
    bend: Bend | None = None
    intercept: float = 0.0

    def fitted(self, limited: Floats) -> Floats:
        output = limited @ self.slopes + self.intercept
        if bend := self.bend:
            output += bend.size * bend.network.forward(bend.weights, limited @ bend.mixing)
        return output

    def centred(self, limited: Floats, y: Floats) -> "Member":
        offset = self.scale.unbiased(self.fitted(limited), y)
        return replace(self, intercept=self.intercept + offset)

    def add_to_graph(self, graph: Graph, limited: str) -> str:
        output = graph.dense(limited, self.slopes[:, None], [self.intercept])
        if bend := self.bend:
            inputs = graph.node("MatMul", limited, graph.constant(bend.mixing))
            bent = bend.network.add_to_graph(graph, inputs, bend.weights)
            output = graph.node("Add", output, graph.node("Mul", bent, graph.constant(bend.size)))
        return self.scale.add_restore(graph, output)


@dataclass(frozen=True)
class Ensemble:
    members: dict[str, Member]

    @property
    def names(self) -> list[str]:
        return list(self.members)

    def predict(self, x: Floats) -> Floats:
        limited: Callable[[Limiter], Floats] = cache(lambda limiter: limiter.apply(x))
        return np.column_stack(
            [
                each.scale.restore(each.fitted(limited(each.limiter)))
                for each in self.members.values()
            ]
        )

    def add_to_graph(self, graph: Graph, input_name: str) -> str:
        limited = cache(lambda limiter: limiter.add_to_graph(graph, input_name))
        heads = [each.add_to_graph(graph, limited(each.limiter)) for each in self.members.values()]
        return graph.node("Concat", *heads, axis=1)
