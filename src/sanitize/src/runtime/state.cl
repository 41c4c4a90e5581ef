// What every twin starts with: a work-item's state, and the report that the host reads back.
// `report.rs` reads the same layout, and defines the numbers of problems and gaps.

#define CLTAP_INLINE static inline __attribute__((always_inline))
#define CLTAP_RARELY(condition) __builtin_expect(!!(condition), 0)
// The type of an expression's value, without qualifiers or an address space.
#define CLTAP_VALUE(expression) __typeof__(((void)0, (expression)))
#define CLTAP_CONSTANT_ADDRESS(pointer) ((ulong)(size_t)(pointer))
#if CLTAP_HAS_GENERIC_POINTERS
// A pointer may change its number as it becomes generic.
#define CLTAP_ADDRESS(pointer) ((ulong)(size_t)(const volatile void *)(pointer))
#else
#define CLTAP_ADDRESS(pointer) ((ulong)(size_t)(pointer))
#endif

#if CLTAP_HAS_LOOP_LIMIT
// There a loop counts against the kernel's own even where no work-item enters it. So none may remain.
#define CLTAP_UNROLL _Pragma("unroll")
#define CLTAP_PROBES 4
#define CLTAP_TRIES 1
#else
#define CLTAP_UNROLL
#define CLTAP_PROBES CLTAP_RECORDS
#define CLTAP_TRIES 1024
#endif

// Counts `at` through `size` bytes. PoCL puts barriers into a loop that is alike for all work-items,
// and then may compile for minutes. So one of more than `few` rounds starts at a 0 that it cannot see.
#define CLTAP_FOR(at, size, step, few)                                                          \
    CLTAP_UNROLL for (uint at = CLTAP_IS_CPU && !CLTAP_HAS_LOOP_LIMIT && (size) / (step) > (few) \
                                    ? cltap->position >> 63                                     \
                                    : 0;                                                        \
                      at < (size); at += (step))

// After a barrier in a branch, PoCL sends a whole group along its first work-item's way out of that
// branch, even if the ways differ only by a later `if`. So they must join before, at this statement.
#ifdef POCL_DEVICE_ADDRESS_BITS
static __attribute__((noinline, noduplicate, nomerge)) void cltap_join(void) {
    volatile int kept = 0;
}
#define CLTAP_JOIN cltap_join()
// Never true. Behind it PoCL takes no loop to be alike for all work-items, and adds no barriers.
#define CLTAP_SEEMS_TO_VARY (cltap->position >> 63)
// After some barriers, PoCL 7 gives a group's first work-item a stale global id. Its groups are uniform.
CLTAP_INLINE size_t cltap_global_id(uint axis) {
    return get_global_offset(axis) + get_group_id(axis) * get_local_size(axis) + get_local_id(axis);
}
#undef get_global_id
#define get_global_id(axis) cltap_global_id(axis)
#define get_global_linear_id() ((size_t)cltap->position)
#else
#define CLTAP_JOIN ((void)0)
#define CLTAP_SEEMS_TO_VARY false
#endif

#define CLTAP_NO_CELL 0xffffffffu

// The memory that a pointer may reach. Each pointer variable has one beside it.
typedef struct {
    ulong start;
    ulong size;
    // A byte for each of the memory's, which is 1 once that has been set; or null.
    global uchar *set;
    uint object;
    // Where its shadow starts.
    uint global_cell;
    uint local_cell;
} cltap_span;

typedef struct {
    uint key;
    uint count;
    // The complement of the lowest position so far, so that it can start as 0.
    uint lowest;
    uint lock;
    uint object;
    uint size;
    // The work-item's place in the launch, row by row, plus 1.
    ulong position;
    ulong details[3];
} cltap_record;

typedef struct {
    uint gaps;
    uint local_size[3];
    uint first_nan_site;
    uint has_nan_input;
    // See `cltap_with_local_cells`.
    ulong unread;
    cltap_record records[CLTAP_RECORDS];
} cltap_report;

typedef struct {
    global cltap_report *report;
    ulong position;
    // The kernel's arguments and local variables.
    cltap_span objects[CLTAP_OBJECTS];
    // The start and the size of each SVM and USM allocation, in order.
    global const ulong *allocations;
    uint allocation_count;

    global ulong *global_cells;
    CLTAP_LOCAL_SHADOW ulong *local_cells;
    uint local_cells_used;
    uint local_cells_room;
    // A cell names work-items by numbers that run through each group in turn, and on from launch to
    // launch. So the shadow needs no clearing.
    uint item;
    uint group_first, group_size;
    uint launch_first, launch_size;
    // The barriers passed, and that count just after the latest one with each fence.
    uint barriers;
    uint global_fence, local_fence;
    bool global_has_written, local_has_written;
    // The condition that has come out true, and whose statement has yet to be entered.
    volatile uint promised;
    // A condition after which it has been sent the wrong way.
    uint misled_at;
    uint last_barrier;

    bool has_read_nan;
} cltap_state;

// A site has its number above the problem's bits, and its mark below them. A mark is a short
// number for shadow cells, and in a key it is that of the other access.
#define CLTAP_MARK(site) ((site) & ((1u << CLTAP_MAX_MARK_BITS) - 1))
#define CLTAP_KEY(site, problem) ((site) - CLTAP_MARK(site) + ((problem) << CLTAP_MAX_MARK_BITS))

// The record for a key, or null if there is no room.
CLTAP_INLINE volatile global cltap_record *cltap_claim(global cltap_report *report, uint key) {
    uint hash = key * 0x9e3779b1u, home = hash >> 16, stride = 1 + 6 * (hash >> 28);
    volatile global cltap_record *found = 0;
    CLTAP_UNROLL for (uint step = 0; step < CLTAP_PROBES && (CLTAP_HAS_LOOP_LIMIT || !found); step++) {
        volatile global cltap_record *record = &report->records[(home + step * stride) % CLTAP_RECORDS];
        uint owner = found ? ~key : CLTAP_HAS_LOOP_LIMIT ? 0 : record->key;
        if (owner == 0)
            owner = atomic_cmpxchg(&record->key, 0, key);
        found = owner == 0 || owner == key ? record : found;
    }
    return found;
}

// It asks nothing about the work-item, or PoCL would inline it at every site.
static __attribute__((noinline)) void cltap_log(global cltap_report *report, uint key,
                                                ulong position, uint object, uint size,
                                                ulong first, ulong second, ulong third) {
    volatile global cltap_record *record = cltap_claim(report, key);
    if (!record) {
        atomic_or(&report->gaps, CLTAP_TOO_MANY_PLACES);
        return;
    }
    if (record->count < 0x80000000u)
        atomic_inc(&record->count);
    uint rank = position < 0xfffffffeul ? ~(uint)position : 1;
    bool is_done = rank <= record->lowest || rank <= atomic_max(&record->lowest, rank);
    // The tries are limited, since the lock's holder may wait for this work-item in lockstep.
    CLTAP_UNROLL for (uint tries = 0; tries < CLTAP_TRIES && (CLTAP_HAS_LOOP_LIMIT || !is_done); tries++) {
        if (!is_done && atomic_cmpxchg(&record->lock, 0, 1) == 0) {
            if (record->position == 0 || position < record->position) {
                record->position = position + 1;
                record->object = object;
                record->size = size;
                record->details[0] = first;
                record->details[1] = second;
                record->details[2] = third;
            }
            mem_fence(CLK_GLOBAL_MEM_FENCE);
            atomic_xchg(&record->lock, 0);
            is_done = true;
        }
        is_done |= !CLTAP_HAS_LOOP_LIMIT && rank != record->lowest;
    }
}

#define CLTAP_LOG(key, object, size, first, second, third) \
    cltap_log(cltap->report, key, cltap->position, object, size, first, second, third)

static __attribute__((noinline)) void cltap_gap(volatile global cltap_report *report, uint gap) {
    if (!(report->gaps & gap))
        atomic_or(&report->gaps, gap);
}

CLTAP_INLINE ulong cltap_id(uint axis) {
    return get_global_id(axis) - get_global_offset(axis);
}

CLTAP_INLINE uint cltap_local_position(void) {
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) +
           get_local_id(0);
}

CLTAP_INLINE uint cltap_group_size(void) {
    return get_local_size(0) * get_local_size(1) * get_local_size(2);
}

CLTAP_INLINE void cltap_start(private cltap_state *cltap, global cltap_report *report,
                              uint allocation_count) {
    cltap->report = report;
    cltap->position =
        (cltap_id(2) * get_global_size(1) + cltap_id(1)) * get_global_size(0) + cltap_id(0);
    cltap->allocations = (global const ulong *)(report + 1);
    cltap->allocation_count = allocation_count;
#if defined(POCL_DEVICE_ADDRESS_BITS) && CLTAP_MAY_RUN_TWICE
    size_t columns = get_local_size(CLTAP_SWAPPED_AXIS);
    if (CLTAP_RARELY(cltap->position == 0 & columns == 1 & cltap_group_size() != 1))
        cltap_gap(report, CLTAP_COLUMNS);
#endif
}
