"""Text in, class and reason out. Nothing here does any input or output but read its own rules."""
