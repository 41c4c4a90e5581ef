// Counts barriers, and finds work-items of one group that do not meet at the same one.

// A compiler for a CPU loops over a group's work-items, and may take the first one's way to the next
// barrier for all. So each checks that it goes where its own conditions lead.

CLTAP_INLINE void cltap_require_no_promise(private cltap_state *cltap) {
    uint promised = cltap->promised;
    if (CLTAP_RARELY(promised))
        CLTAP_LOG(CLTAP_KEY(promised, CLTAP_DIVERGENCE), CLTAP_UNKNOWN_OBJECT, 0, 0, 0, 0);
}

CLTAP_INLINE bool cltap_decide(private cltap_state *cltap, uint site, bool condition) {
    cltap_require_no_promise(cltap);
    cltap->promised = condition ? site : 0;
    return condition;
}

CLTAP_INLINE bool cltap_enter(private cltap_state *cltap, uint site) {
    if (CLTAP_RARELY(cltap->promised != site))
        CLTAP_LOG(CLTAP_KEY(site, CLTAP_DIVERGENCE), CLTAP_UNKNOWN_OBJECT, 0, 0, 0, 0);
    cltap->promised = 0;
    return true;
}

// At a barrier, or at the kernel's end.
CLTAP_INLINE void cltap_arrive(private cltap_state *cltap, uint site) {
    if (CLTAP_IS_CPU)
        cltap_require_no_promise(cltap);
    if (cltap->local_cells_room == 0 || cltap->barriers == CLTAP_MAX_BARRIERS)
        return;
    volatile CLTAP_LOCAL_SHADOW ulong *cell = cltap->local_cells;
    ulong mine = cltap_cell(cltap, site, 0), old = *cell;
    if (CLTAP_IS_OF_GROUP(old) && old >> 32 == mine >> 32)
        return;
    old = local_cltap_exchange(cell, mine);
    bool is_at_same_count = CLTAP_IS_OF_GROUP(old) && CLTAP_BARRIERS_OF(old) == cltap->barriers;
    if (CLTAP_RARELY(is_at_same_count && CLTAP_MARK_OF(old) != CLTAP_MARK(site)))
        CLTAP_LOG(CLTAP_KEY(site, CLTAP_DIVERGENCE) + CLTAP_MARK_OF(old), CLTAP_UNKNOWN_OBJECT, 0, 0,
                  CLTAP_ITEM_OF(old) - cltap->launch_first + 1, 0);
}

CLTAP_INLINE void cltap_before_barrier(private cltap_state *cltap, uint site, uint flags) {
    if (!CLTAP_RACES)
        return;
    cltap_arrive(cltap, site);
    uint count = cltap->barriers + 1;
    if (CLTAP_RARELY(count >= CLTAP_MAX_BARRIERS)) {
        // From here on, all within the group counts as ordered.
        cltap_gap(cltap->report, CLTAP_TOO_MANY_BARRIERS);
        cltap->barriers = CLTAP_MAX_BARRIERS;
        cltap->global_fence = cltap->local_fence = CLTAP_MAX_BARRIERS + 1;
    } else {
        cltap->barriers = count;
        cltap->global_fence = flags & CLK_GLOBAL_MEM_FENCE ? count : cltap->global_fence;
        cltap->local_fence = flags & CLK_LOCAL_MEM_FENCE ? count : cltap->local_fence;
    }
}
