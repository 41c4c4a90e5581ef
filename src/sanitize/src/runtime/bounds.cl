// Whether an access may happen.

CLTAP_INLINE cltap_span cltap_span_of(uint object, ulong start, ulong size) {
    cltap_span span = {start, size, 0, object, CLTAP_NO_CELL, CLTAP_NO_CELL};
    return span;
}

#define CLTAP_NULL_SPAN cltap_span_of(CLTAP_NULL_OBJECT, 0, 0)
// It admits every address. `cltap_find` does better for memory that is not private.
#define CLTAP_UNKNOWN_SPAN cltap_span_of(CLTAP_UNKNOWN_OBJECT, 0, ~0ul)

// For the span of a generic pointer.
#define CLTAP_MAY_BE_PRIVATE(span) ((span).object >= CLTAP_OBJECTS && (span).object != CLTAP_ALLOCATION)

// `argument` has the pointer's offset in its buffer or allocation, the size of that, its first
// cell, and where its bytes start in `set`.
CLTAP_INLINE cltap_span cltap_argument(uint object, ulong address, ulong4 argument,
                                       global uchar *set) {
    cltap_span span = cltap_span_of(object, address - argument.x, argument.y);
    span.global_cell = (uint)argument.z;
    if (set)
        span.set = set + argument.w;
    return span;
}

CLTAP_INLINE bool cltap_is_inside(private cltap_state *cltap, uint site, cltap_span span,
                                  ulong address, ulong size) {
    ulong offset = address - span.start;
    ulong limit = span.size < size ? 0 : span.size - size + 1;
    if (CLTAP_RARELY(offset >= limit)) {
        CLTAP_LOG(CLTAP_KEY(site, CLTAP_OUTSIDE), span.object, size, address, span.start, span.size);
        return false;
    }
    return true;
}

// Of `count` elements that lie `step` bytes apart, how many come before the first that is outside.
CLTAP_INLINE ulong cltap_count_inside(cltap_span span, ulong address, ulong size, ulong step,
                                      ulong count) {
    ulong offset = address - span.start;
    if (span.size < size || offset > span.size - size)
        return 0;
    return min(count, (span.size - size - offset) / max(step, 1ul) + 1);
}

CLTAP_INLINE bool cltap_is_index(private cltap_state *cltap, uint site, uint object, ulong size,
                                 long index, ulong length) {
    if (CLTAP_RARELY((ulong)index >= length)) {
        CLTAP_LOG(CLTAP_KEY(site, CLTAP_BAD_INDEX), object, size, index, length, 0);
        return false;
    }
    return true;
}

CLTAP_INLINE bool cltap_is_aligned(private cltap_state *cltap, uint site, cltap_span span,
                                   ulong address, ulong size, ulong alignment) {
    if (CLTAP_RARELY(address & (alignment - 1))) {
        CLTAP_LOG(CLTAP_KEY(site, CLTAP_MISALIGNED), span.object, size, address - span.start,
                  alignment, span.size);
        return false;
    }
    return true;
}

CLTAP_INLINE bool cltap_is_pixel(private cltap_state *cltap, uint site, uint object, int x, int y,
                                 int z, uint width, uint height, uint depth) {
    if (CLTAP_RARELY((uint)x >= width || (uint)y >= height || (uint)z >= depth)) {
        CLTAP_LOG(CLTAP_KEY(site, CLTAP_OUTSIDE_IMAGE), object, 0, upsample(width, (uint)x),
                  upsample(height, (uint)y), upsample(depth, (uint)z));
        return false;
    }
    return true;
}

// The position of the allocation that holds the address, or `count`.
static __attribute__((noinline)) uint cltap_search(global const ulong *allocations, uint count,
                                                   ulong address) {
    uint low = 0, high = count;
    while (high - low > 1) {
        uint middle = (low + high) / 2;
        if (allocations[2 * middle] <= address)
            low = middle;
        else
            high = middle;
    }
    return low < count && address - allocations[2 * low] < allocations[2 * low + 1] ? low : count;
}

// A span of size 0 if nothing in these spaces holds the address.
CLTAP_INLINE cltap_span cltap_holder(private cltap_state *cltap, uint spaces, ulong address) {
    cltap_span found = cltap_span_of(CLTAP_UNKNOWN_OBJECT, 0, 0);
#define CLTAP_TRY(index, space)                                                                \
    if (spaces & space && address - cltap->objects[index].start < cltap->objects[index].size) \
        found = cltap->objects[index];
    CLTAP_EACH_OBJECT(CLTAP_TRY)
    if (CLTAP_MAY_REACH_OTHER_MEMORY && spaces & CLTAP_GLOBAL && found.size == 0 &&
        cltap->allocation_count != 0) {
        uint index = cltap_search(cltap->allocations, cltap->allocation_count, address);
        if (index != cltap->allocation_count) {
            global const ulong *allocation = cltap->allocations + 2 * index;
            found = cltap_span_of(CLTAP_ALLOCATION, allocation[0], allocation[1]);
            if (CLTAP_RACES)
                cltap_gap(cltap->report, CLTAP_OTHER_MEMORY);
        }
    }
    return found;
}

// For a pointer whose origin may be unknown. `base` is its value before an index is added.
CLTAP_INLINE cltap_span cltap_find(private cltap_state *cltap, cltap_span span, uint spaces,
                                   ulong base, ulong address) {
    if (span.object != CLTAP_UNKNOWN_OBJECT)
        return span;
    span = cltap_holder(cltap, spaces, address);
    if (CLTAP_RARELY(span.size == 0))
        span = cltap_holder(cltap, spaces, base);
    if (span.size != 0)
        return span;
    bool is_global = spaces == CLTAP_GLOBAL;
    if (is_global && base < CLTAP_NULL_PAGE)
        return CLTAP_NULL_SPAN;
    // Private and constant variables are not among the objects.
    if (spaces == CLTAP_LOCAL || (is_global && !CLTAP_MAY_REACH_OTHER_MEMORY))
        return span;
    cltap_gap(cltap->report, CLTAP_OTHER_MEMORY);
    return CLTAP_UNKNOWN_SPAN;
}
