# For pieces that share an array. They may use these only where the order cannot change the result.

cdef extern from *:
    """
    static inline Py_ssize_t reserve(Py_ssize_t *size, Py_ssize_t more) {
        return more ? __atomic_fetch_add(size, more, __ATOMIC_RELAXED) : 0;
    }
    static inline void lower(double *least, double value) {
        double seen = *(volatile double *)least;
        while (value < seen
               && !__atomic_compare_exchange(least, &seen, &value, 1, __ATOMIC_RELAXED,
                                             __ATOMIC_RELAXED));
    }
    static inline uint8_t lock(uint8_t *bits) {
        uint8_t seen;
        while ((seen = __atomic_exchange_n(bits, 255, __ATOMIC_ACQUIRE)) == 255);
        return seen;
    }
    #define unlock(bits, value) __atomic_store_n(bits, value, __ATOMIC_RELEASE)
    static inline uint8_t peek(const uint8_t *bits) {
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        return __atomic_load_n(bits, __ATOMIC_ACQUIRE);
    }
    #define replace(item, old, new) __sync_bool_compare_and_swap(item, old, new)
    """
    Py_ssize_t reserve(Py_ssize_t *size, Py_ssize_t more) noexcept nogil  # returns the old size
    void lower(double *least, double value) noexcept nogil
    uint8_t lock(uint8_t *bits) noexcept nogil  # returns them; they are 255 until `unlock`
    void unlock(uint8_t *bits, uint8_t value) noexcept nogil
    uint8_t peek(const uint8_t *bits) noexcept nogil  # in order with the loads around it
    bint replace(void *item, int64_t old, int64_t new) noexcept nogil  # any integer, if it is `old`
