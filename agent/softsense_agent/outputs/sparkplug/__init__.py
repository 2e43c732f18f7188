"""A Sparkplug B 3.0 edge node."""

from softsense_agent.outputs.base import Host
from softsense_agent.outputs.sparkplug.node import EdgeNode


def build(host: Host) -> EdgeNode:
    assert host.config.sparkplug and host.config.mqtt
    return EdgeNode(host, host.config.sparkplug, host.config.mqtt)
