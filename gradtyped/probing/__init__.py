"""Running a project's calls again in real torch, with one thing changed.

All of this runs inside the watched program, whose Python may be older than gradtyped's and may not
have it installed. So it imports only the standard library and torch, and the rest relatively.
"""
