"""Studies and their trials: in a database, or behind the server. It needs no extra.

A study is a training that recurs. Public arguments, routes, columns and messages call it a job.
"""
