# MPI's functions, called by their addresses, so that one build serves every library.

from libc.stdint cimport uintptr_t

# A handle is an int in MPICH and its kin, and a pointer in Open MPI.
ctypedef int (*post_by_int)(void *, int, int, int, int, int, void *) noexcept nogil
ctypedef int (*post_by_pointer)(void *, int, void *, int, int, void *, void *) noexcept nogil
ctypedef int (*barrier_by_int)(int, void *) noexcept nogil
ctypedef int (*barrier_by_pointer)(void *, void *) noexcept nogil
ctypedef int (*wait_t)(void *, void *) noexcept nogil
ctypedef int (*test_t)(void *, int *, void *) noexcept nogil
ctypedef int (*wait_any_t)(int, void *, int *, void *) noexcept nogil

cdef enum:
    STATUS_WORDS = 32  # far more than any library's MPI_Status, which is never read here


cdef class Library:
    """The calls on one communicator of mpi4py. A request is a handle at the start of a word."""

    cdef readonly int rank, size
    cdef readonly int64_t messages
    cdef object mpi, failure
    cdef uintptr_t isend, issend, irecv, ibarrier, wait_one, wait_any, test_one, comm, byte
    cdef int any_source
    cdef bint has_pointers
    cdef int64_t status[STATUS_WORDS]

    def __init__(self, module, mpi, address_of):
        self.mpi, self.failure, self.rank, self.size = mpi, module.Exception, mpi.rank, mpi.size
        self.isend, self.issend, self.irecv, self.ibarrier = map(
            address_of, ("MPI_Isend", "MPI_Issend", "MPI_Irecv", "MPI_Ibarrier")
        )
        self.wait_one, self.wait_any, self.test_one = map(
            address_of, ("MPI_Wait", "MPI_Waitany", "MPI_Test")
        )
        self.comm, self.byte, self.any_source = mpi.handle, module.BYTE.handle, module.ANY_SOURCE
        self.has_pointers = module._sizeof(module.Comm) > sizeof(int)

    def free(self):
        """Any later call is then MPI's error of a null communicator."""
        self.mpi.Free()
        self.comm = self.mpi.handle

    cdef inline int check(self, int code) except -1 nogil:
        if code:
            with gil:
                raise self.failure(code)
        return 0

    cdef int post(
        self, uintptr_t call, const void *data, int size, int peer, int tag, void *request
    ) except -1 nogil:
        if self.has_pointers:
            return self.check((<post_by_pointer>call)(
                <void *>data, size, <void *>self.byte, peer, tag, <void *>self.comm, request
            ))
        return self.check((<post_by_int>call)(
            <void *>data, size, <int>self.byte, peer, tag, <int>self.comm, request
        ))

    cdef int enter_barrier(self, void *request) except -1 nogil:
        if self.has_pointers:
            return self.check((<barrier_by_pointer>self.ibarrier)(<void *>self.comm, request))
        return self.check((<barrier_by_int>self.ibarrier)(<int>self.comm, request))

    cdef int wait(self, void *request) except -1 nogil:
        return self.check((<wait_t>self.wait_one)(request, self.status))

    cdef int test(self, void *request) except -1 nogil:
        cdef int is_done = 0
        return self.check((<test_t>self.test_one)(request, &is_done, self.status))

    cdef int wait_either(self, int64_t *first, int64_t *second) except -1 nogil:
        """Return 0 or 1, for the request that has completed."""
        cdef int64_t both[2]
        cdef int which = 0
        cdef size_t size = sizeof(void *) if self.has_pointers else sizeof(int)
        memcpy(both, first, size)
        memcpy(<char *>both + size, second, size)
        self.check((<wait_any_t>self.wait_any)(2, both, &which, self.status))
        return which
