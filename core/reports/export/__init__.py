"""A thread as a file that needs nothing else: a web page, or an asciicast."""
