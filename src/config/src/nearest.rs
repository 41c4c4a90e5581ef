//! Errors for misspelt names.

/// A name that is not among the valid ones.
#[derive(Debug, thiserror::Error)]
#[error("unknown {what} {found:?}; did you mean {nearest:?}?")]
pub struct Unknown {
    what: &'static str,
    found: String,
    nearest: String,
}

/// The one of `valid` that equals `name`, or an error that names the nearest.
pub fn known<'a>(
    what: &'static str,
    name: &str,
    valid: impl IntoIterator<Item = &'a str>,
) -> Result<&'a str, Unknown> {
    let lower = name.to_lowercase();
    let closeness = |valid: &&str| {
        let other = valid.to_lowercase();
        let edits = strsim::normalized_damerau_levenshtein(&lower, &other);
        (*valid == name, (1000.0 * (edits + f64::from(other.contains(&lower)) / 2.0)) as u32)
    };
    match valid.into_iter().max_by_key(closeness) {
        Some(nearest) if nearest == name => Ok(nearest),
        nearest => {
            Err(Unknown { what, found: name.into(), nearest: nearest.unwrap_or_default().into() })
        }
    }
}
