//! The entries that an answer cites.

use std::collections::BTreeSet;

/// Those of `sent` that `answer` cites as `[#12]` or `[#12, #14]`, in the order of first mention.
pub(crate) fn cited(answer: &str, sent: &BTreeSet<u32>) -> Vec<u32> {
    let brackets = answer.split("[#").skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
    let lists = brackets.filter(|inside| !inside.contains(char::is_alphabetic));
    let numbers = lists.flat_map(|list| list.split(|c: char| !c.is_ascii_digit()));
    let mut left = sent.clone();
    numbers.filter_map(|number| number.parse().ok()).filter(|number| left.remove(number)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_sent_is_a_source() {
        let answer = "In [#4], not [#99]; see [#2, #3][#4], #1 and [#1 is prose].";
        assert_eq!(cited(answer, &[1, 2, 3, 4].into()), [4, 2, 3]);
    }
}
