// An access that lies only partly inside its memory happens for the bytes that do. Kernels often load
// a whole vector at a buffer's end and use its first lanes, and their results must stay the same.
//
// The bytes go by value, in words, so that no variable of the caller's has to lie in memory.

#define CLTAP_WORD_SIZE(size) ((size) % 8 == 0 ? 8 : (size) % 4 == 0 ? 4 : (size) % 2 == 0 ? 2 : 1)

#define CLTAP_DEFINE_LOAD_PART(name, SPACE)                                                        \
    static __attribute__((noinline)) ulong name##_word(SPACE const uchar *bytes, ulong offset,     \
                                                       ulong limit, uint size) {                   \
        ulong word = 0;                                                                            \
        CLTAP_UNROLL for (uint at = 0; at < size; at++)                                            \
            if (offset + at < limit)                                                               \
                word |= (ulong)bytes[at] << 8 * at;                                                \
        return word;                                                                               \
    }                                                                                              \
    CLTAP_INLINE void name(cltap_span span, ulong address, SPACE const uchar *bytes,               \
                           private uchar *value, uint size) {                                      \
        uint step = CLTAP_WORD_SIZE(size);                                                         \
        _Pragma("unroll") for (uint at = 0; at < size; at += step) {                               \
            ulong word = name##_word(bytes + at, address - span.start + at, span.size, step);      \
            if (step == 1)                                                                         \
                value[at] = word;                                                                  \
            else if (step == 2)                                                                    \
                *(private cltap_any_ushort *)(value + at) = word;                                  \
            else if (step == 4)                                                                    \
                *(private cltap_any_uint *)(value + at) = word;                                    \
            else                                                                                   \
                *(private cltap_any_ulong *)(value + at) = word;                                   \
        }                                                                                          \
    }

#define CLTAP_DEFINE_STORE_PART(name, SPACE)                                                       \
    static __attribute__((noinline)) void name##_word(SPACE uchar *bytes, ulong offset,            \
                                                      ulong limit, uint size, ulong word) {        \
        CLTAP_UNROLL for (uint at = 0; at < size; at++)                                            \
            if (offset + at < limit)                                                               \
                bytes[at] = word >> 8 * at;                                                        \
    }                                                                                              \
    CLTAP_INLINE void name(cltap_span span, ulong address, SPACE uchar *bytes,                     \
                           private const uchar *value, uint size) {                                \
        uint step = CLTAP_WORD_SIZE(size);                                                         \
        _Pragma("unroll") for (uint at = 0; at < size; at += step)                                 \
            name##_word(bytes + at, address - span.start + at, span.size, step,                    \
                        cltap_word(value + at, step));                                             \
    }

CLTAP_DEFINE_LOAD_PART(cltap_load_global, global)
CLTAP_DEFINE_LOAD_PART(cltap_load_constant, constant)
CLTAP_DEFINE_LOAD_PART(cltap_load_local, local)
CLTAP_DEFINE_STORE_PART(cltap_store_global, global)
CLTAP_DEFINE_STORE_PART(cltap_store_local, local)
#if CLTAP_HAS_GENERIC_POINTERS
CLTAP_DEFINE_LOAD_PART(cltap_load_generic, generic)
CLTAP_DEFINE_STORE_PART(cltap_store_generic, generic)
#endif
