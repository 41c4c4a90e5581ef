// Checks of what is read and written: global bytes that nothing has set, NaNs and infinities.

typedef ushort __attribute__((may_alias, aligned(1))) cltap_any_ushort;
typedef uint __attribute__((may_alias, aligned(1))) cltap_any_uint;
typedef ulong __attribute__((may_alias, aligned(1))) cltap_any_ulong;

#define CLTAP_BYTES(variable) ((private const uchar *)&(variable))

CLTAP_INLINE ulong cltap_word(private const uchar *value, uint size) {
    return size == 1   ? *value
           : size == 2 ? *(private const cltap_any_ushort *)value
           : size == 4 ? *(private const cltap_any_uint *)value
                       : *(private const cltap_any_ulong *)value;
}

// A struct has padding, and members that are not used, so it counts as set if any part is.
CLTAP_INLINE void cltap_require_set(private cltap_state *cltap, uint site, cltap_span span,
                                    ulong address, uint size, uint step, bool is_struct) {
    if (!span.set)
        return;
    ulong offset = address - span.start;
    uchar all = span.set[offset + size - 1], any = all;
    CLTAP_FOR(at, size, is_struct ? 1 : step, 16) {
        all &= span.set[offset + at];
        any |= span.set[offset + at];
    }
    if (CLTAP_RARELY(!(is_struct ? any : all)))
        CLTAP_LOG(CLTAP_KEY(site, CLTAP_UNSET), span.object, size, offset, 0, span.size);
}

CLTAP_INLINE void cltap_mark_set(private cltap_state *cltap, cltap_span span, ulong address,
                                 uint size) {
    if (!span.set)
        return;
    CLTAP_FOR(at, size, 1, 16)
        span.set[address - span.start + at] = 1;
}

#define CLTAP_INFINITY 1
#define CLTAP_NAN 2

// It looks at the bits, since fast math lets a compiler take `isnan` for false.
CLTAP_INLINE uint cltap_worst_float(private const uchar *value, uint size, uint step) {
    ulong infinity = step == 2 ? 0x7c00 : step == 4 ? 0x7f800000 : 0x7ff0000000000000ul;
    uint worst = 0;
    CLTAP_UNROLL for (uint at = 0; at < size; at += step) {
        ulong bits = cltap_word(value + at, step) & ~(1ul << (8 * step - 1));
        worst |= bits > infinity ? CLTAP_NAN : bits == infinity ? CLTAP_INFINITY : 0;
    }
    return worst;
}

CLTAP_INLINE void cltap_float_input(private cltap_state *cltap, private const uchar *value,
                                    uint size, uint step) {
    if (CLTAP_RARELY(cltap_worst_float(value, size, step))) {
        volatile global cltap_report *report = cltap->report;
        cltap->has_read_nan = true;
        // After the first store, it may be the launch's own.
        if (report->first_nan_site == 0)
            report->has_nan_input = 1;
    }
}

CLTAP_INLINE void cltap_float_output(private cltap_state *cltap, uint site, cltap_span span,
                                     ulong address, private const uchar *value, uint size,
                                     uint step) {
    uint worst = cltap_worst_float(value, size, step);
    if (CLTAP_RARELY(worst && !cltap->has_read_nan)) {
        uint first = atomic_cmpxchg(&cltap->report->first_nan_site, 0, site);
        if (first == 0 || first == site)
            CLTAP_LOG(CLTAP_KEY(site, CLTAP_NOT_FINITE), span.object, size, address - span.start,
                      worst & CLTAP_NAN, span.size);
    }
}
