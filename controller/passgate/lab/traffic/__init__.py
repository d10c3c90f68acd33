"""Traffic tools, which `Lab.job` runs inside a lab's nodes.

A tool is a function of a `Control` and of arguments that JSON can carry; so can its result. It uses real
sockets, imports little so as to start quickly, calls `control.ready()` once it can be talked to, and returns
soon after `control.running` turns false.
"""
