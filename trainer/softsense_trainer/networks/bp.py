"""The BP network: one tanh layer and a linear output. Weights are [W, b, v, c]."""

from dataclasses import dataclass

import numpy as np

from softsense_agent.arrays import Floats
from softsense_trainer.graph import Graph
from softsense_trainer.networks.base import Part
from softsense_trainer.networks.layered import LayeredNetwork, Layers


@dataclass(frozen=True)
class BpNetwork(LayeredNetwork):
    @property
    def parts(self) -> tuple[Part, ...]:
        h = self.hidden
        return (
            Part((h, self.inputs), -3, 3),
            Part((h,), -3, 3),
            Part((h,), -3, 3),
            Part((), -3, 3, decay="none"),
        )

    def initial(self, x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
        return rng.uniform(-0.5, 0.5, self.size)

    def layers(self, weights: Floats) -> Layers:
        w, b, v, c = self.split(weights)
        return Layers(np.concatenate([w, b[..., None]], axis=-1), v, c)

    def activate(self, z: Floats) -> Floats:
        return np.tanh(z)

    @staticmethod
    def add_activation(graph: Graph, z: str) -> str:
        return graph.node("Tanh", z)

    def jacobian(self, weights: Floats, x: Floats) -> tuple[Floats, Floats]:
        w, b, v, c = self.split(weights)
        columns = np.ascontiguousarray(x.T)
        jacobian, (by_w, by_b, by_v, by_c) = self.blank_jacobian(len(x))
        np.tanh(w @ columns + b[:, None], out=by_v)
        np.multiply(v[:, None], 1 - by_v**2, out=by_b)
        np.multiply(by_b[:, None], columns, out=by_w)
        by_c[:] = 1
        return v @ by_v + c, jacobian
