// Keeps the cells of one address space, and finds its races. It is compiled once for each, with:
//   CLTAP_OF(name)    the name for this space
//   CLTAP_CELL_SPACE  where its cells lie
//   CLTAP_PIECE       the bytes that share cells
//   CLTAP_CELLS       the cells of a piece: 2 if the kernel has reads to remember, else 1
//   CLTAP_IS_GLOBAL

// Gives what another work-item has put there, even at the same moment.
CLTAP_INLINE ulong CLTAP_OF(cltap_exchange)(volatile CLTAP_CELL_SPACE ulong *cell, ulong mine) {
#if CLTAP_HAS_CHEAP_ATOMICS
    return atom_xchg(cell, mine);
#else
    ulong old = *cell;
    *cell = mine;
    // Of work-items in lockstep, all but one find another's.
    ulong now = *cell;
    return now == mine ? old : now;
#endif
}

// Whether nothing orders the cell's own access, one of its group, before what happens now.
CLTAP_INLINE bool CLTAP_OF(cltap_is_unfenced)(private cltap_state *cltap, ulong cell) {
    return CLTAP_IS_OF_GROUP(cell) & (CLTAP_BARRIERS_OF(cell) >= cltap->CLTAP_OF(fence));
}

CLTAP_INLINE bool CLTAP_OF(cltap_is_of_other_group)(private cltap_state *cltap, ulong cell) {
    return CLTAP_IS_GLOBAL & CLTAP_IS_OF_LAUNCH(cell) &
           (!CLTAP_IS_OF_GROUP(cell) | ((cell & CLTAP_MANY_GROUPS) != 0));
}

CLTAP_INLINE bool CLTAP_OF(cltap_is_rival)(private cltap_state *cltap, ulong cell) {
    bool is_others = ((uint)cell & (CLTAP_ITEM_MASK | CLTAP_MANY_ITEMS)) != cltap->item;
    return CLTAP_OF(cltap_is_of_other_group)(cltap, cell) |
           (CLTAP_OF(cltap_is_unfenced)(cltap, cell) & is_others);
}

// The flag that makes a rival's cell stand for this work-item too.
CLTAP_INLINE uint CLTAP_OF(cltap_many)(private cltap_state *cltap, ulong rival) {
    return CLTAP_OF(cltap_is_of_other_group)(cltap, rival) ? CLTAP_MANY : CLTAP_MANY_ITEMS;
}

CLTAP_INLINE void CLTAP_OF(cltap_race)(private cltap_state *cltap, uint site, cltap_span span,
                                       ulong offset, uint size, ulong rival, bool is_reader) {
    bool is_between_groups = CLTAP_OF(cltap_is_of_other_group)(cltap, rival);
    // Else the rival is one of the many that the cell also stands for.
    bool is_named = is_between_groups ? !CLTAP_IS_OF_GROUP(rival) : CLTAP_ITEM_OF(rival) != cltap->item;
    uint mark = is_named || !is_reader ? CLTAP_MARK_OF(rival) : CLTAP_EXTRA_OF(rival);
    uint between = is_between_groups                                         ? CLTAP_WORK_GROUPS
                   : is_named && CLTAP_BARRIERS_OF(rival) != cltap->barriers ? CLTAP_UNFENCED
                                                                             : CLTAP_WORK_ITEMS;
    uint number = is_named ? CLTAP_ITEM_OF(rival) - cltap->launch_first + 1 : 0;
    CLTAP_LOG(CLTAP_KEY(site, CLTAP_RACE) + mark, span.object, size, offset,
              (ulong)between << 32 | number, span.size);
}

CLTAP_INLINE void CLTAP_OF(cltap_remember_reader)(private cltap_state *cltap, uint site,
                                                  volatile CLTAP_CELL_SPACE ulong *cell) {
    ulong old = *cell;
    bool is_rival = CLTAP_OF(cltap_is_rival)(cltap, old);
    if (!is_rival) {
        if (CLTAP_OF(cltap_is_unfenced)(cltap, old))
            return;
        old = CLTAP_OF(cltap_exchange)(cell, cltap_cell(cltap, site, 0));
        if (!CLTAP_OF(cltap_is_rival)(cltap, old))
            return;
    }
    uint many = CLTAP_OF(cltap_many)(cltap, old);
    if (is_rival && (old & many) == many)
        return;
    *cell = (old ^ (ulong)(CLTAP_EXTRA_OF(old) ^ CLTAP_MARK(site)) << 32) | many;
}

#define CLTAP_CELL_AT(offset, at)                    \
    (cltap->CLTAP_OF(cells) + span.CLTAP_OF(cell) + \
     ((offset) / CLTAP_PIECE + (at) / CLTAP_PIECE) * CLTAP_CELLS)

CLTAP_INLINE void CLTAP_OF(cltap_read)(private cltap_state *cltap, uint site, cltap_span span,
                                       ulong address, uint size, bool is_atomic) {
    if (span.CLTAP_OF(cell) == CLTAP_NO_CELL)
        return;
    ulong offset = address - span.start;
    bool has_raced = false;
    ulong rival = 0;
    CLTAP_FOR(at, size, CLTAP_PIECE, 1) {
        volatile CLTAP_CELL_SPACE ulong *cell = CLTAP_CELL_AT(offset, at);
        // First, so that of a read and a write at one moment, one sees the other.
        if (!is_atomic)
            CLTAP_OF(cltap_remember_reader)(cltap, site, cell + 1);
        ulong writer = *cell;
        // Where many have stored one value, one of them may well come before this read.
        bool may_follow = cltap->CLTAP_OF(has_written) | (CLTAP_IS_GLOBAL & cltap->global_fence != 0);
        bool is_harmless = writer & CLTAP_ATOMIC ? is_atomic : (writer & CLTAP_MANY) && may_follow;
        if (CLTAP_RARELY(CLTAP_OF(cltap_is_rival)(cltap, writer)) && !is_harmless) {
            has_raced = true;
            rival = writer;
        }
    }
    if (CLTAP_RARELY(has_raced))
        CLTAP_OF(cltap_race)(cltap, site, span, offset, size, rival, false);
}

// There is no value to compare where the write is atomic, or depends on a read.
CLTAP_INLINE void CLTAP_OF(cltap_write)(private cltap_state *cltap, uint site, cltap_span span,
                                        ulong address, uint size, bool is_atomic,
                                        private const uchar *value, bool has_value) {
    if (span.CLTAP_OF(cell) == CLTAP_NO_CELL)
        return;
    ulong offset = address - span.start;
    cltap->CLTAP_OF(has_written) = true;
    bool has_raced = false, is_reader = false;
    ulong rival = 0;
    CLTAP_FOR(at, size, CLTAP_PIECE, 1) {
        volatile CLTAP_CELL_SPACE ulong *cell = CLTAP_CELL_AT(offset, at);
        uint hash = has_value ? cltap_hash(value + at, CLTAP_PIECE) : CLTAP_NO_HASH;
        ulong mine = cltap_cell(cltap, site, hash) | (is_atomic ? CLTAP_ATOMIC : 0);
        if (!CLTAP_RACES) {
            *cell = mine;
            continue;
        }
        ulong old = CLTAP_OF(cltap_exchange)(cell, mine);
        bool was_atomic = old & CLTAP_ATOMIC;
        if (CLTAP_OF(cltap_is_rival)(cltap, old)) {
            bool is_same_value = has_value && !was_atomic && CLTAP_EXTRA_OF(old) == hash;
            if (!is_same_value && !(is_atomic && was_atomic)) {
                has_raced = true;
                is_reader = false;
                rival = old;
                continue;
            }
            *cell = old | CLTAP_OF(cltap_many)(cltap, old);
            if (is_same_value)
                continue;
        } else if (is_atomic && !was_atomic) {
            // Others' atomics still race with the plain write.
            bool has_other_groups = CLTAP_IS_GLOBAL && cltap->launch_size != cltap->group_size;
            if (has_other_groups ? CLTAP_IS_OF_GROUP(old) : CLTAP_OF(cltap_is_unfenced)(cltap, old))
                *cell = old;
        }
        ulong reader = CLTAP_CELLS == 2 ? cell[1] : 0;
        if (CLTAP_RARELY(CLTAP_CELLS == 2 && CLTAP_OF(cltap_is_rival)(cltap, reader))) {
            has_raced = is_reader = true;
            rival = reader;
        }
    }
    if (CLTAP_RARELY(has_raced))
        CLTAP_OF(cltap_race)(cltap, site, span, offset, size, rival, is_reader);
}

#if !CLTAP_IS_GLOBAL
// See `cltap_require_set`.
CLTAP_INLINE void cltap_require_written(private cltap_state *cltap, uint site, cltap_span span,
                                        ulong address, uint size, bool is_struct) {
    if (span.local_cell == CLTAP_NO_CELL)
        return;
    ulong offset = address - span.start;
    bool all = true, any = false;
    CLTAP_FOR(at, size, CLTAP_PIECE, 1) {
        volatile CLTAP_CELL_SPACE ulong *cell = CLTAP_CELL_AT(offset, at);
        ulong writer = *cell;
        all &= CLTAP_IS_OF_GROUP(writer);
        any |= CLTAP_IS_OF_GROUP(writer);
    }
    if (CLTAP_RARELY(!(is_struct ? any : all)))
        CLTAP_LOG(CLTAP_KEY(site, CLTAP_UNSET), span.object, size, offset, 0, span.size);
}
#endif

#undef CLTAP_OF
#undef CLTAP_CELL_SPACE
#undef CLTAP_PIECE
#undef CLTAP_CELLS
#undef CLTAP_IS_GLOBAL
