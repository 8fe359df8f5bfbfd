# The best route to each slot, and the offers that replace it.
#
# The best has the least distance, then the fewest `hops`, then the smallest parent. Hops count the
# last edges that added nothing to the distance, or all edges if any is negative. So the parents
# form a tree, which is the same in whatever order the offers come.
#
# Loads from all over memory get loops of their own, since a store whose address waits for a load
# holds up the loads after it.

cdef extern from "<fenv.h>" nogil:
    int FE_UPWARD
    int fegetround()
    int fesetround(int)

ctypedef struct route_t:
    double distance
    id_key_t parent
    uint32_t hops
    uint32_t heard  # edges that offer for the first time

ctypedef struct sender_t:  # a row of a frontier
    route_t route  # what it offers along an edge of no length
    offset_t start
    offset_t stop

ctypedef struct offer_t:
    double distance
    offset_t edge
    const sender_t *sender

cdef enum:
    CHUNK = 512  # items that are judged at a time, so that their loads overlap
    ROOM = CHUNK + 64

cpdef enum:  # bits of a slot's status
    FRESH = 1  # it is in that list, or for a ghost, in `outgoing`
    WAITING = 2  # its edges have not had its present route
    EXPANDED = 4  # its edges were relaxed before
    HAS_PARENT = 8
    FAR = 16  # it is in that pile, though it may wait no longer
    HAS_HOPS = 32  # else they are 0, and their array is left untouched

ROUTE = np.dtype([("distance", "f8"), ("parent", "i8"), ("hops", "u4"), ("heard", "u4")])


cdef void *address(array) except? NULL:
    cdef const uint8_t[::1] raw = array.view(np.uint8)
    return <void *>&raw[0] if raw.shape[0] else NULL


cdef inline double length_at(const void *lengths, int width, offset_t edge) noexcept nogil:
    if width <= 2:
        return (<uint8_t *>lengths)[edge] if width == 1 else (<uint16_t *>lengths)[edge]
    return (<float *>lengths)[edge] if width == 4 else (<double *>lengths)[edge]


cdef struct routes_t:
    const offset_t *starts
    const offset_t *stops
    const local_t *targets
    const void *lengths
    offset_t mask  # of an edge's place among the lengths
    int width  # of a length
    bint is_signed
    Py_ssize_t vertices
    double horizon  # offers beyond it are held back
    double *distances
    id_key_t *parents
    uint32_t *hops
    uint8_t *status
    uint32_t *pending  # edges yet to be heard, if they are counted
    pile_t *fresh
    pile_t *outgoing

cdef struct pile_t:
    local_t *slots
    Py_ssize_t size
    double low  # none is nearer


cdef inline void pile(pile_t *to, const local_t *slots, Py_ssize_t n, double low) noexcept nogil:
    memcpy(to.slots + reserve(&to.size, n), slots, n * sizeof(local_t))
    lower(&to.low, low)


cdef inline uint32_t hops_of(const routes_t *r, local_t slot) noexcept nogil:
    return r.hops[slot] if r.status[slot] & HAS_HOPS else 0


cdef void relax(routes_t r, const sender_t *rows, Py_ssize_t n, bint locks) noexcept nogil:
    """Make the offers along these rows' edges that are within the horizon."""
    cdef offer_t offers[ROOM]
    cdef offset_t edge, start
    cdef Py_ssize_t i, size, count = 0
    cdef int rounding = fegetround() if r.is_signed else 0
    cdef double base, offered
    cdef uint64_t within
    if r.is_signed:
        fesetround(FE_UPWARD)
    for i in range(n):
        start = rows[min(i + 12, n - 1)].start
        prefetch(<const char *>r.lengths + r.width * (start & r.mask))
        prefetch(<const char *>r.lengths + r.width * (start + 32 & r.mask))
        base, start = rows[i].route.distance, rows[i].start
        while start < rows[i].stop:
            size = min(rows[i].stop - start, 64)
            within = <uint64_t>-1 >> (64 - size)
            if r.horizon < INFINITY:
                within = 0
                for edge in range(start + size - 1, start - 1, -1):
                    within += within + (base + length_at(r.lengths, r.width, edge) <= r.horizon)
            while within:
                edge, within = start + lowest_bit(within), within & within - 1
                prefetch(&r.targets[edge])
                offered = base + length_at(r.lengths, r.width, edge & r.mask)
                offers[count] = offer_t(offered, edge, &rows[i])
                count += 1
            if count >= CHUNK:
                sift(r, offers, count, locks)
                count = 0
            start += size
    sift(r, offers, count, locks)
    if r.is_signed:
        fesetround(rounding)


cdef void sift(routes_t r, const offer_t *offers, Py_ssize_t n, bint locks) noexcept nogil:
    """Pass on the offers that could win, or all if they are counted."""
    cdef uint8_t passes[ROOM]
    cdef local_t slots[ROOM]
    cdef route_t routes[ROOM]
    cdef Py_ssize_t i, count = 0
    cdef offer_t offer
    cdef local_t slot
    for i in range(n):
        passes[i] = offers[i].distance <= r.distances[r.targets[offers[i].edge]]
    for i in range(n):
        slots[count] = i
        count += passes[i] | (r.pending != NULL)
    if not r.mask and not r.pending:  # with one length most offers tie, and most ties lose
        for i in range(count):
            offer = offers[slots[i]]
            slot = r.targets[offer.edge]
            passes[i] = offer.distance < r.distances[slot]
            passes[i] |= peek(&r.status[slot]) & HAS_HOPS
            passes[i] |= offer.sender.route.parent < r.parents[slot]
        n, count = count, 0
        for i in range(n):
            slots[count] = slots[i]
            count += passes[i] != 0
    for i in range(count):
        offer = offers[slots[i]]
        slots[i], routes[i] = r.targets[offer.edge], offer.sender.route
        routes[i].hops *= (offer.distance == offer.sender.route.distance) | r.is_signed
        routes[i].distance = offer.distance
    accept(r, slots, routes, count, locks)


cdef void pull(
    routes_t r, const id_key_t *keys, Py_ssize_t first, Py_ssize_t n, bint locks
) noexcept nogil:
    """Let those of these vertices that are beyond the horizon fetch what was held back."""
    cdef local_t slots[CHUNK]
    cdef route_t routes[CHUNK]
    cdef Py_ssize_t i, count = 0
    cdef offset_t edge
    cdef local_t slot, parent = 0
    cdef double offered, best
    for i in range(first, first + n):
        slots[count] = i
        count += r.distances[i] > r.horizon
    for i in range(count):
        prefetch(&r.targets[r.starts[slots[min(i + 8, count - 1)]]])
        slot, best = slots[min(i + 2, count - 1)], INFINITY
        for edge in range(r.starts[slot], r.stops[slot]):
            prefetch(&r.distances[r.targets[edge]])
        for edge in range(r.starts[slots[i]], r.stops[slots[i]]):
            slot = r.targets[edge]
            offered = r.distances[slot] + length_at(r.lengths, r.width, edge)
            if offered <= best and r.distances[slot] <= r.horizon:
                if offered < best or keys[slot] < keys[parent]:
                    best, parent = offered, slot
        routes[i] = route_t(best, keys[parent], 0, 0)
    accept(r, slots, routes, count, locks)


cdef void accept(
    routes_t r, const local_t *slots, const route_t *routes, Py_ssize_t n, bint locks
) noexcept nogil:
    """Keep the better routes, and list the slots that have news."""
    cdef local_t own[ROOM]
    cdef local_t ghosts[ROOM]
    cdef Py_ssize_t i, size = 0, count = 0
    cdef double low = INFINITY
    cdef route_t route
    cdef uint32_t hops
    cdef local_t slot
    cdef uint8_t bits
    cdef bint is_news, is_own, ties
    for i in range(n):
        prefetch(&r.distances[slots[i]])
        prefetch(&r.parents[slots[i]])
        prefetch(&r.status[slots[i]])
    for i in range(n):
        slot, route, is_own, is_news = slots[i], routes[i], slots[i] < r.vertices, False
        bits = lock(&r.status[slot]) if locks else r.status[slot]
        hops, ties = r.hops[slot] if bits & HAS_HOPS else 0, route.distance == r.distances[slot]
        if route.distance < r.distances[slot] or ties and route.hops < hops:
            r.distances[slot], r.parents[slot], is_news = route.distance, route.parent, True
            bits = bits & ~HAS_HOPS | WAITING | HAS_PARENT | HAS_HOPS * (route.hops != 0)
            if route.hops | hops:
                r.hops[slot] = route.hops
            low = min(low, route.distance if is_own else INFINITY)
        elif ties and route.hops == hops and route.parent < r.parents[slot]:
            r.parents[slot], is_news = route.parent, not is_own
        if r.pending and route.heard:
            r.pending[slot], is_news = r.pending[slot] - route.heard, True
        own[size] = ghosts[count] = slot
        size += is_news & is_own & (not bits & FRESH)
        count += is_news & (not is_own) & (not bits & FRESH)
        unlock(&r.status[slot], bits | FRESH * is_news)
    pile(r.fresh, own, size, low)
    pile(r.outgoing, ghosts, count, INFINITY)
