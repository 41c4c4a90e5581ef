//! Delta debugging.

use super::graph::Calls;

/// Removes ever smaller runs of `calls` until no single one can go. `attempt` gives the calls that
/// it really made, if the fault still showed in them.
pub fn shrink<E>(
    mut calls: Calls,
    mut attempt: impl FnMut(&[usize]) -> Result<Option<Calls>, E>,
) -> Result<Calls, E> {
    let mut run = calls.len().div_ceil(2);
    while run > 0 {
        // From the end, since later calls depend on earlier ones.
        let mut below = usize::MAX;
        let before = calls.len();
        while let end @ 1.. = calls.partition_point(|&call| call < below) {
            let start = end.saturating_sub(run);
            below = calls[start];
            let smaller = attempt(&[&calls[..start], &calls[end..]].concat())?;
            calls = smaller.filter(|smaller| smaller.len() < calls.len()).unwrap_or(calls);
        }
        run = if run == 1 {
            usize::from(calls.len() < before)
        } else {
            run.min(calls.len()).div_ceil(2)
        };
    }
    Ok(calls)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_exactly_the_calls_that_matter_in_few_attempts() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..100 {
            let mut needed = random.choose_multiple(0..1000, 4);
            needed.sort_unstable();
            let mut attempts = 0;
            let found = shrink::<()>((0..1000).collect(), |calls| {
                attempts += 1;
                Ok(needed.iter().all(|call| calls.contains(call)).then(|| calls.to_vec()))
            });
            assert_eq!(found, Ok(needed));
            assert!(attempts < 100, "{attempts}");
        }
    }
}
