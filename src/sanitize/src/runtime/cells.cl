// Shadow cells. A piece of memory has one for who last wrote it and, if the kernel reads such
// memory, one for who has read it.
//
// The low word has the work-item and three flags. The high word has, from the top: the barriers that
// it had passed; the mark of its site; and a hash of the value written, or a second reader's mark.

#if CLTAP_HAS_CHEAP_ATOMICS
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif

#define CLTAP_ITEM_MASK ((1u << CLTAP_ITEM_BITS) - 1)
// Others have made the same access, in the work-item's group or in another.
#define CLTAP_MANY_ITEMS (1u << CLTAP_ITEM_BITS)
#define CLTAP_MANY_GROUPS (2u << CLTAP_ITEM_BITS)
#define CLTAP_ATOMIC (4u << CLTAP_ITEM_BITS)
#define CLTAP_MANY (CLTAP_MANY_ITEMS | CLTAP_MANY_GROUPS)

// A hash gets the bits that barriers can spare, and 8 at least.
#define CLTAP_SPARE_BITS (32 - CLTAP_MARK_BITS - (CLTAP_HAS_BARRIERS ? 16 : 2))
#define CLTAP_LARGER(a, b) ((a) > (b) ? (a) : (b))
#define CLTAP_EXTRA_BITS CLTAP_LARGER(CLTAP_SPARE_BITS, CLTAP_LARGER(CLTAP_MARK_BITS, 8))
#define CLTAP_BARRIERS_SHIFT (CLTAP_MARK_BITS + CLTAP_EXTRA_BITS)
#define CLTAP_MAX_BARRIERS (0xffffffffu >> CLTAP_BARRIERS_SHIFT)

#define CLTAP_ITEM_OF(cell) ((uint)(cell) & CLTAP_ITEM_MASK)
#define CLTAP_BARRIERS_OF(cell) ((uint)((cell) >> 32) >> CLTAP_BARRIERS_SHIFT)
#define CLTAP_MARK_OF(cell) (((uint)((cell) >> 32) >> CLTAP_EXTRA_BITS) & ((1u << CLTAP_MARK_BITS) - 1))
#define CLTAP_EXTRA_OF(cell) ((uint)((cell) >> 32) & ((1u << CLTAP_EXTRA_BITS) - 1))

#define CLTAP_IS_OF_GROUP(cell) (CLTAP_ITEM_OF(cell) - cltap->group_first < cltap->group_size)
#define CLTAP_IS_OF_LAUNCH(cell) (CLTAP_ITEM_OF(cell) - cltap->launch_first < cltap->launch_size)

CLTAP_INLINE ulong cltap_cell(private cltap_state *cltap, uint site, uint extra) {
    uint high = cltap->barriers << CLTAP_BARRIERS_SHIFT | CLTAP_MARK(site) << CLTAP_EXTRA_BITS;
    return (ulong)(high | extra) << 32 | cltap->item;
}

// For a write whose value is not known. It is that of no common value, as 0 would be.
#define CLTAP_NO_HASH 0xa7

CLTAP_INLINE uint cltap_hash(private const uchar *value, uint size) {
    uint hash = 0;
    CLTAP_UNROLL for (uint at = 0; at < size; at += 4)
        hash = (hash + (uint)cltap_word(value + at, size < 4 ? size : 4)) * 0x9e3779b1u;
    return size == 1 ? *value : hash >> (32 - CLTAP_EXTRA_BITS);
}

// `launch` has the first work-item's number, the local shadow's cells for each group, and for a
// local shadow in global memory its first cell and the groups that it has room for.
CLTAP_INLINE void cltap_start_cells(private cltap_state *cltap, uint4 launch, global ulong *cells) {
    uint width = get_global_size(0), height = get_global_size(1);
    uint columns = get_local_size(0), rows = get_local_size(1), layers = get_local_size(2);
    // This counts the work-items of earlier groups, also where groups differ in size.
    uint x = cltap_id(0) - get_local_id(0);
    uint y = cltap_id(1) - get_local_id(1);
    uint z = cltap_id(2) - get_local_id(2);
    uint before = z * height * width + layers * (y * width + rows * x);
    cltap->launch_first = launch.x;
    cltap->launch_size = width * height * get_global_size(2);
    cltap->group_first = launch.x + before;
    cltap->group_size = cltap_group_size();
    cltap->item = cltap->group_first + cltap_local_position();
    cltap->global_cells = cells;
    // The first cell is for the barrier that work-items arrive at.
    cltap->local_cells_used = 1;
    cltap->local_cells_room = launch.y;
    if (CLTAP_RARELY(cltap->item == launch.x)) {
        cltap->report->local_size[0] = columns;
        cltap->report->local_size[1] = rows;
        cltap->report->local_size[2] = layers;
    }
}

#if CLTAP_LOCAL_SHADOW_IS_LOCAL
CLTAP_INLINE void cltap_start_local_cells(private cltap_state *cltap, local ulong *cells) {
    cltap->local_cells = cells;
    for (uint at = cltap_local_position(); at < cltap->local_cells_room; at += cltap->group_size)
        cells[at] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
}
#else
CLTAP_INLINE void cltap_start_local_cells(private cltap_state *cltap, uint4 launch) {
    ulong group = (get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_num_groups(0) +
                  get_group_id(0);
    cltap->local_cells = cltap->global_cells + launch.z + group * launch.y;
    if (group >= launch.w) {
        cltap->local_cells_room = 0;
        cltap_gap(cltap->report, CLTAP_NO_ROOM);
    }
}
#endif

CLTAP_INLINE cltap_span cltap_with_local_cells(private cltap_state *cltap, cltap_span span) {
    uint first = cltap->local_cells_used;
    cltap->local_cells_used += (span.size + CLTAP_LOCAL_PIECE - 1) / CLTAP_LOCAL_PIECE * CLTAP_LOCAL_CELLS;
    if (CLTAP_RARELY(cltap->local_cells_used > cltap->local_cells_room)) {
        cltap_gap(cltap->report, CLTAP_NO_ROOM);
        // The room follows from the driver's size for local memory, so no variable may be dropped.
        cltap->report->unread = span.start;
    } else {
        span.local_cell = first;
    }
    return span;
}
