//! Lists that keep only their newest items, so that no search through one is long.

#[inline]
pub fn push_within<T>(list: &mut Vec<T>, limit: usize, item: T) {
    if list.len() >= limit {
        list.remove(0);
    }
    list.push(item);
}
