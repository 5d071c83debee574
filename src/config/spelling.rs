//! Near spellings, for keys, variables and named values.

/// `word` without what people vary freely: letter case and separators.
pub fn fold(word: &str) -> String {
    word.chars().filter(|c| !matches!(c, '-' | '_' | '.' | ' ')).flat_map(char::to_lowercase).collect()
}

/// The candidate that `word` differs from by one or two letters.
pub fn typo_of<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = fold(word);
    let edits = if word.len() < 6 { 1 } else { 2 };
    candidates
        .into_iter()
        .map(|candidate| (fold(candidate), candidate))
        .filter(|(folded, _)| folded.len().abs_diff(word.len()) <= edits)
        .map(|(folded, candidate)| (strsim::osa_distance(&word, &folded), candidate))
        .filter(|(distance, _)| *distance <= edits)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// A typo's source, or else a candidate that `word` lengthens or shortens, as `bootstrap_servers` does `bootstrap`.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str> + Clone) -> Option<&'a str> {
    typo_of(word, candidates.clone()).or_else(|| {
        let word = fold(word);
        candidates
            .into_iter()
            .map(|candidate| (fold(candidate), candidate))
            .filter(|(folded, _)| word.len() >= 3 && (word.starts_with(folded) || folded.starts_with(&word)))
            .min_by_key(|(folded, _)| folded.len().abs_diff(word.len()))
            .map(|(_, candidate)| candidate)
    })
}
