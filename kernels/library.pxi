# MPI's functions, called by their addresses, so that one build serves every library.

from libc.stdint cimport uintptr_t

# A handle is an int in MPICH and its kin, and a pointer in Open MPI.
ctypedef int (*post_by_int)(void *, int, int, int, int, int, void *) noexcept nogil
ctypedef int (*post_by_pointer)(void *, int, void *, int, int, void *, void *) noexcept nogil
ctypedef int (*barrier_by_int)(int, void *) noexcept nogil
ctypedef int (*barrier_by_pointer)(void *, void *) noexcept nogil
ctypedef int (*wait_t)(void *, void *) noexcept nogil
ctypedef int (*test_t)(void *, int *, void *) noexcept nogil
ctypedef int (*probe_by_int)(int, int, int, int *, void *, void *) noexcept nogil
ctypedef int (*probe_by_pointer)(int, int, void *, int *, void *, void *) noexcept nogil
ctypedef int (*take_by_int)(void *, int, int, void *, void *) noexcept nogil
ctypedef int (*take_by_pointer)(void *, int, void *, void *, void *) noexcept nogil

cdef enum:
    STATUS_WORDS = 32  # far more than any library's MPI_Status, which is never read here


cdef class Library:
    """The calls on one communicator of mpi4py. A request is a handle at the start of a word."""

    cdef readonly int rank, size
    cdef readonly int64_t messages
    cdef object mpi, failure
    cdef uintptr_t isend, issend, irecv, ibarrier, wait_one, test_one, improbe, mrecv, comm, byte
    cdef int any_source, bad_comm
    cdef bint has_pointers, is_freed
    cdef int64_t status[STATUS_WORDS]

    def __init__(self, module, mpi, address_of):
        self.mpi, self.failure, self.rank, self.size = mpi, module.Exception, mpi.rank, mpi.size
        self.isend, self.issend, self.irecv, self.ibarrier = map(
            address_of, ("MPI_Isend", "MPI_Issend", "MPI_Irecv", "MPI_Ibarrier")
        )
        self.wait_one, self.test_one, self.improbe, self.mrecv = map(
            address_of, ("MPI_Wait", "MPI_Test", "MPI_Improbe", "MPI_Mrecv")
        )
        self.comm, self.byte, self.any_source = mpi.handle, module.BYTE.handle, module.ANY_SOURCE
        self.has_pointers = module._sizeof(module.Comm) > sizeof(int)
        self.bad_comm = module.ERR_COMM

    def free(self):
        self.mpi.Free()
        self.is_freed = True

    cdef inline int check_open(self) except -1 nogil:
        """Not left to MPI, since Open MPI aborts on a probe of a null communicator."""
        return self.check(self.bad_comm if self.is_freed else 0)

    cdef inline int check(self, int code) except -1 nogil:
        if code:
            with gil:
                raise self.failure(code)
        return 0

    cdef int post(
        self, uintptr_t call, const void *data, int size, int peer, int tag, void *request
    ) except -1 nogil:
        self.check_open()
        if self.has_pointers:
            return self.check((<post_by_pointer>call)(
                <void *>data, size, <void *>self.byte, peer, tag, <void *>self.comm, request
            ))
        return self.check((<post_by_int>call)(
            <void *>data, size, <int>self.byte, peer, tag, <int>self.comm, request
        ))

    cdef int enter_barrier(self, void *request) except -1 nogil:
        self.check_open()
        if self.has_pointers:
            return self.check((<barrier_by_pointer>self.ibarrier)(<void *>self.comm, request))
        return self.check((<barrier_by_int>self.ibarrier)(<int>self.comm, request))

    cdef int wait(self, void *request) except -1 nogil:
        return self.check((<wait_t>self.wait_one)(request, self.status))

    cdef int test(self, void *request) except -1 nogil:
        """Return whether it has completed."""
        cdef int is_done = 0
        self.check((<test_t>self.test_one)(request, &is_done, self.status))
        return is_done != 0

    cdef int receive_any(self, void *data, int size, int tag) except -1 nogil:
        """Take a message from any rank, if one has come, and return whether it has."""
        cdef int found = 0, source = self.any_source
        cdef int64_t message
        cdef void *status = self.status
        self.check_open()
        if self.has_pointers:
            self.check((<probe_by_pointer>self.improbe)(
                source, tag, <void *>self.comm, &found, &message, status
            ))
        else:
            self.check((<probe_by_int>self.improbe)(
                source, tag, <int>self.comm, &found, &message, status
            ))
        if found and self.has_pointers:
            self.check((<take_by_pointer>self.mrecv)(
                data, size, <void *>self.byte, &message, status
            ))
        elif found:
            self.check((<take_by_int>self.mrecv)(data, size, <int>self.byte, &message, status))
        return found != 0
