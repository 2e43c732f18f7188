from tests.support.brokers import mosquitto

__all__ = ["mosquitto"]
