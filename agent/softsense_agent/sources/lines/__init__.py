"""Lines of text from a serial port or a TCP connection."""
