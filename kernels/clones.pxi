cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && defined(__OPTIMIZE__) && !defined(__clang__)
    #pragma GCC diagnostic ignored "-Wattributes"  /* Cython gives a variable that type too */
    #define CLONED __attribute__((target_clones("avx2", "default"), flatten))
    #else
    #define CLONED
    #endif
    """
    # As a result's type: the function has a twin for AVX2, which gives the same bits.
    ctypedef Py_ssize_t cloned_size "CLONED Py_ssize_t"
