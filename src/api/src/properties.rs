//! The structure of property lists.

use std::ops::Range;

/// Keys whose value is a list with an end mark of its own, and that mark.
const LISTS: [(u64, u64); 6] = [
    (0x1087, 0),        // CL_DEVICE_PARTITION_BY_COUNTS
    (0x203F, 0),        // CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR
    (0x2051, 0),        // CL_MEM_DEVICE_HANDLE_LIST_KHR
    (0x2053, 0),        // CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR
    (0x4051, 0),        // CL_DEVICE_PARTITION_BY_COUNTS_EXT
    (0x4052, u64::MAX), // CL_DEVICE_PARTITION_BY_NAMES_EXT
];

/// One property. Positions count entries from the start of the list.
#[derive(Debug, PartialEq, Eq)]
pub struct Property {
    pub key: u64,
    pub values: Range<usize>,
    pub is_list: bool,
}

impl Property {
    /// Position of the next key.
    pub fn end(&self) -> usize {
        self.values.end + usize::from(self.is_list)
    }
}

/// Walks a list up to its terminator, or until `entry` has no more.
pub fn walk(mut entry: impl FnMut(usize) -> Option<u64>) -> impl Iterator<Item = Property> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let key = entry(next).filter(|&key| key != 0)?;
        let mark = LISTS.iter().find(|list| list.0 == key).map(|list| list.1);
        let mut values = next + 1..next + 1;
        match mark {
            Some(mark) => {
                // A 32-bit process has a 32-bit mark.
                while ![mark, mark >> 32].contains(&entry(values.end)?) {
                    values.end += 1;
                }
            }
            None => values.end = entry(values.start).map(|_| values.start + 1)?,
        }
        let property = Property { key, values, is_list: mark.is_some() };
        next = property.end();
        Some(property)
    })
}

/// The first value of `key`.
pub fn find(entry: impl Fn(usize) -> Option<u64>, key: u64) -> Option<u64> {
    entry(walk(&entry).find(|property| property.key == key)?.values.start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zero_values_and_inner_lists_do_not_end_the_list() {
        let list = [0x1093, 0, 0x2051, 7, 8, 0, 0x1094, 9, 0, 0x1084, 1];
        let entry = |index: usize| list.get(index).copied();
        let values: Vec<_> = walk(entry).map(|property| &list[property.values]).collect();
        assert_eq!(values, [&[0][..], &[7, 8], &[9]]);
        assert_eq!((find(entry, 0x1094), find(entry, 0x1084)), (Some(9), None));
    }
}
