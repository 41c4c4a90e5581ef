// Counts barriers, and finds work-items of one group that do not meet at the same one.

#if defined(__NV_CL_C_VERSION) && CLTAP_RACES
// NVIDIA's usual barrier hangs if a warp arrives in parts, and then no report comes. This one does not.
#undef barrier
#define barrier(flags) ({ (void)(flags); __asm__ volatile("barrier.sync 0;" ::: "memory"); })
#endif

// A compiler for a CPU loops over a group's work-items, and may take the first one's way to the next
// barrier for all. So each checks that it goes where its own conditions lead. These two functions
// have no branch, since PoCL aborts on some shapes of loops with barriers.

CLTAP_INLINE bool cltap_decide(private cltap_state *cltap, uint site, bool condition) {
    cltap->misled_at = max(cltap->misled_at, cltap->promised);
    cltap->promised = condition ? site : 0;
    // Read back, so that the compiler concludes nothing about the condition from the way taken.
    return cltap->promised != 0;
}

CLTAP_INLINE bool cltap_enter(private cltap_state *cltap, uint site) {
    cltap->misled_at = max(cltap->misled_at, cltap->promised != site ? site : 0);
    cltap->promised = 0;
    return true;
}

// A group's first cell has its latest arrival: the barriers passed before it, and the barrier's mark.
// At the kernel's end that is the last barrier passed, and the cell's extra is 1.
CLTAP_INLINE bool cltap_disagree(ulong mine, ulong other) {
    bool is_earlier_barrier = CLTAP_BARRIERS_OF(other) < CLTAP_BARRIERS_OF(mine) & !CLTAP_EXTRA_OF(other);
    return other >> 32 != mine >> 32 & !is_earlier_barrier;
}

CLTAP_INLINE void cltap_arrive(private cltap_state *cltap, uint site, bool is_end) {
    uint key = 0, waiting = 0;
    if (cltap->local_cells_room != 0 & cltap->barriers != CLTAP_MAX_BARRIERS) {
        volatile CLTAP_LOCAL_SHADOW ulong *cell = cltap->local_cells;
        ulong mine = cltap_cell(cltap, is_end ? cltap->last_barrier : site, is_end), other = *cell;
        if (!CLTAP_IS_OF_GROUP(other) | other >> 32 != mine >> 32 & !cltap_disagree(mine, other)) {
            other = local_cltap_exchange(cell, mine);
            // The first arrival stays, so that all who differ from it find out.
            if (CLTAP_RARELY(CLTAP_IS_OF_GROUP(other) & cltap_disagree(mine, other)))
                *cell = other;
        }
        bool has_other_ended = CLTAP_EXTRA_OF(other) & CLTAP_BARRIERS_OF(other) <= cltap->barriers;
        ulong at_barrier = !has_other_ended ? other : is_end ? mine : 0;
        waiting = CLTAP_ITEM_OF(at_barrier) - cltap->launch_first + 1;
        if (CLTAP_IS_OF_GROUP(other) & cltap_disagree(mine, other))
            key = CLTAP_KEY(site, CLTAP_DIVERGENCE) + CLTAP_MARK_OF(at_barrier);
    }
    if (CLTAP_IS_CPU) {
        // See `Variant::swapped_axis`, which cannot help where the driver chooses the local size.
        bool is_repeated = get_local_size(0) == 1 & cltap->item == cltap->group_first;
        uint misled_at = is_repeated ? 0 : max(cltap->misled_at, cltap->promised);
        key = misled_at ? CLTAP_KEY(misled_at, CLTAP_DIVERGENCE) : key;
        cltap->misled_at = cltap->promised = 0;
    }
    if (CLTAP_RARELY(key))
        CLTAP_LOG(key, CLTAP_UNKNOWN_OBJECT, 0, 0, waiting, 0);
    cltap->last_barrier = site;
}

CLTAP_INLINE void cltap_before_barrier(private cltap_state *cltap, uint site, uint flags) {
    if (!CLTAP_RACES)
        return;
    cltap_arrive(cltap, site, false);
    uint count = min(cltap->barriers + 1, CLTAP_MAX_BARRIERS);
    // From the last count on, all within the group counts as ordered.
    bool is_last = count == CLTAP_MAX_BARRIERS;
    cltap->barriers = count;
    cltap->global_fence = is_last | (flags & CLK_GLOBAL_MEM_FENCE) ? count + is_last : cltap->global_fence;
    cltap->local_fence = is_last | (flags & CLK_LOCAL_MEM_FENCE) ? count + is_last : cltap->local_fence;
}

CLTAP_INLINE void cltap_end(private cltap_state *cltap, uint site) {
    cltap_arrive(cltap, site, true);
    if (CLTAP_RARELY(cltap->barriers == CLTAP_MAX_BARRIERS))
        cltap_gap(cltap->report, CLTAP_TOO_MANY_BARRIERS);
}
