"""Waiting for bad news in a way that needs no help from the interpreter."""

from libc.errno cimport EINTR, errno
from posix.unistd cimport alarm, read


def wait(int socket, unsigned int seconds):
    """Wait for a byte, the end or an error. Return 1, 0, or the error's number negated.

    After a byte or an error, SIGALRM ends the process in so many seconds, even if another thread
    holds the interpreter's lock for all that time.
    """
    cdef char byte
    cdef Py_ssize_t found = -EINTR
    with nogil:
        while found == -EINTR:
            found = read(socket, &byte, 1)
            if found < 0:
                found = -errno
        if found:
            alarm(seconds)
    return found
