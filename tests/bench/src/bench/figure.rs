//! A measurement, or the reason that there is none, which carries through arithmetic.

/// The error is a few words for the table.
pub type Measured<T> = Result<T, String>;
pub type Figure = Measured<f64>;

pub fn minus(figure: &Figure, base: &Figure) -> Figure {
    Ok(figure.clone()? - base.clone()?)
}

pub fn ratio(figure: &Figure, base: &Figure) -> Figure {
    match (figure.clone()?, base.clone()?) {
        (figure, base) if base > 0.0 => Ok(figure / base),
        // A difference of two timings can come out negative, and would then meet any target.
        _ => Err("the divisor is lost in noise".into()),
    }
}

/// The lowest result of each of `cases`. They take turns, so that a change in load hits them alike.
pub fn best_of<C>(rounds: u64, cases: &[C], mut measure: impl FnMut(&C) -> Figure) -> Vec<Figure> {
    let mut best = vec![Ok(f64::INFINITY); cases.len()];
    for _ in 0..rounds {
        for (case, best) in cases.iter().zip(&mut best) {
            if let Ok(so_far) = *best {
                *best = measure(case).map(|figure| figure.min(so_far));
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cases_take_turns_and_a_failed_one_drops_out() {
        let mut results = [Ok(3.0), Ok(9.0), Ok(1.0), Err("broke".into()), Ok(2.0)].into_iter();
        let mut order = String::new();
        let best = best_of(3, &['a', 'b'], |&case| {
            order.push(case);
            results.next().unwrap()
        });
        assert_eq!(order, "ababa");
        assert_eq!(best, [Ok(1.0), Err("broke".into())]);
    }

    #[test]
    fn a_ratio_needs_a_positive_divisor() {
        assert_eq!(ratio(&Ok(1.0), &Ok(4.0)), Ok(0.25));
        assert!(ratio(&Ok(1.0), &minus(&Ok(4.0), &Ok(5.0))).is_err());
        assert_eq!(ratio(&Ok(1.0), &Err("absent".into())), Err("absent".into()));
    }
}
