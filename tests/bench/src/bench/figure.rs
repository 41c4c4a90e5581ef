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

/// One missing figure leaves no result, since a mean of the rest would answer another question.
fn sorted(figures: impl IntoIterator<Item = Figure>) -> Measured<Vec<f64>> {
    let mut values = figures.into_iter().collect::<Measured<Vec<_>>>()?;
    values.sort_by(f64::total_cmp);
    if values.is_empty() { Err("there are no figures".into()) } else { Ok(values) }
}

pub fn geometric_mean(figures: impl IntoIterator<Item = Figure>) -> Figure {
    let values = sorted(figures)?;
    Ok((values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp())
}

pub fn median(figures: impl IntoIterator<Item = Figure>) -> Figure {
    let values = sorted(figures)?;
    Ok((values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0)
}

pub fn worst(figures: impl IntoIterator<Item = Figure>) -> Figure {
    sorted(figures).map(|values| values[values.len() - 1])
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
    fn a_summary_needs_every_figure() {
        let figures = || [8.0, 1.0, 2.0, 16.0].map(Ok);
        assert!((geometric_mean(figures()).unwrap() - 4.0).abs() < 1e-9);
        assert_eq!((median(figures()), worst(figures())), (Ok(5.0), Ok(16.0)));
        assert_eq!(geometric_mean([Ok(1.0), Err("absent".into())]), Err("absent".into()));
    }

    #[test]
    fn a_ratio_needs_a_positive_divisor() {
        assert_eq!(ratio(&Ok(1.0), &Ok(4.0)), Ok(0.25));
        assert!(ratio(&Ok(1.0), &minus(&Ok(4.0), &Ok(5.0))).is_err());
        assert_eq!(ratio(&Ok(1.0), &Err("absent".into())), Err("absent".into()));
    }
}
