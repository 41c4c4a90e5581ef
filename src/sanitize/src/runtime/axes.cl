// For a twin that is launched with axis 0 and CLTAP_SWAPPED_AXIS in each other's place. The kernel
// and the checks see the axes of the program's own launch.

static inline __attribute__((always_inline)) uint cltap_axis(uint axis) {
    return axis == 0 ? CLTAP_SWAPPED_AXIS : axis == CLTAP_SWAPPED_AXIS ? 0 : axis;
}

#define get_global_id(axis) get_global_id(cltap_axis(axis))
#define get_global_size(axis) get_global_size(cltap_axis(axis))
#define get_global_offset(axis) get_global_offset(cltap_axis(axis))
#define get_local_id(axis) get_local_id(cltap_axis(axis))
#define get_local_size(axis) get_local_size(cltap_axis(axis))
#define get_enqueued_local_size(axis) get_enqueued_local_size(cltap_axis(axis))
#define get_group_id(axis) get_group_id(cltap_axis(axis))
#define get_num_groups(axis) get_num_groups(cltap_axis(axis))

#if CLTAP_SWAPPED_AXIS == 1
#define reqd_work_group_size(x, y, z) reqd_work_group_size(y, x, z)
#else
#define reqd_work_group_size(x, y, z) reqd_work_group_size(z, y, x)
#endif
#define __reqd_work_group_size__ reqd_work_group_size
