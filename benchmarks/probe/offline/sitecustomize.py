"""With this folder in PYTHONPATH, other people's tests cannot download anything."""

import sys


def refuse(event, arguments):
    is_remote = event == "socket.connect" and isinstance(arguments[1], tuple)
    if is_remote or event in ("socket.getaddrinfo", "socket.gethostbyname"):
        raise OSError("the benchmark is offline")


sys.addaudithook(refuse)
