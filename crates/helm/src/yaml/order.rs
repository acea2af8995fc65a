//! The order of keys: digits count as numbers, and letters come last, as in `_x B a a2 a10`.

use moorline_gotemplate::{Meter, Result, Text, Value, unicode};

use super::Style;

/// That order has circles, at which the standard library's sort may panic. Insertion cannot, and the keys come in
/// the order of their bytes, which is nearly right.
pub(super) fn sorted(
    mut entries: Vec<(Text, Value)>,
    style: Style,
    meter: &Meter,
) -> Result<Vec<(Text, Value)>> {
    for next in 1..entries.len() {
        let goes_before = |(key, _): &(Text, Value)| {
            precedes(&unicode::lossy(&entries[next].0), &unicode::lossy(key), style)
        };
        if goes_before(&entries[next - 1]) {
            let place = entries[..next].partition_point(|entry| !goes_before(entry));
            meter.scan(next - place)?;
            entries[place..=next].rotate_right(1);
        }
    }
    Ok(entries)
}

fn precedes(left: &str, right: &str, style: Style) -> bool {
    let Some(((at, ours), theirs)) =
        left.char_indices().zip(right.chars()).find(|((_, ours), theirs)| ours != theirs)
    else {
        return left.len() < right.len();
    };
    let shared_digits = &left[left[..at].trim_end_matches(unicode::is_digit).len()..at];
    match (unicode::is_letter(ours), unicode::is_letter(theirs)) {
        (true, true) => ours < theirs,
        (false, false) => {
            // A zero counts only within a number that has begun.
            let start =
                i64::from((ours == '0' || theirs == '0') && shared_digits.contains(|digit| digit != '0'));
            let number = |text: &str| {
                let digits = text[at..].chars().take_while(|c| unicode::is_digit(*c));
                digits.fold((start, 0), |(sum, count), c| {
                    (sum.wrapping_mul(10).wrapping_add(c as i64 - 48), count + 1)
                })
            };
            (number(left), ours) < (number(right), theirs)
        }
        (is_letter, _) => is_letter == (style == Style::Pretty && !shared_digits.is_empty()),
    }
}
