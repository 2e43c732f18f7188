"""Text from a broker, made safe for a terminal."""


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)
