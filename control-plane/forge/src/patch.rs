//! The lines that a file's patch shows, which alone take a review's comments.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    Added,
    /// With its number in the old file.
    Unchanged(u32),
}

/// `number` counts in the new file. The patch begins with its first hunk, as forges give it.
pub fn line(patch: &str, number: u32) -> Option<Line> {
    let (mut old, mut new) = (0_u32, 0_u32);
    for line in patch.lines() {
        if let Some(ranges) = line.strip_prefix("@@ ") {
            let mut starts = ranges.split(' ').map(|range| range.get(1..)?.split(',').next()?.parse().ok());
            (old, new) = (starts.next()??, starts.next()??);
            continue;
        }
        let (in_old, in_new) = (line.starts_with([' ', '-']), line.starts_with([' ', '+']));
        if in_new && new == number {
            return Some(if in_old { Line::Unchanged(old) } else { Line::Added });
        }
        (old, new) = (old.saturating_add(in_old.into()), new.saturating_add(in_new.into()));
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_lines_of_each_hunk_are_found_and_none_between_them(
            hunks in prop::collection::vec((1..5_u32, r"([ +\-\\](@@ -1 \+1 @@|\+\+ b|é|\r)?\n){1,6}"), 0..4),
        ) {
            let (mut patch, mut shown, mut old, mut new) = (String::new(), vec![None], 1, 1);
            for (gap, lines) in hunks {
                shown.extend((0..gap).map(|_| None));
                (old, new) = (old + gap, new + gap);
                let count = |signs: [char; 2]| lines.lines().filter(|line| line.starts_with(signs)).count();
                let range = |start, count| if count == 1 { format!("{start}") } else { format!("{start},{count}") };
                patch += &format!("@@ -{} +{} @@ fn f()\n{lines}", range(old, count([' ', '-'])), range(new, count([' ', '+'])));
                for sign in lines.lines().map(|line| &line[..1]) {
                    shown.extend(match sign {
                        " " => Some(Some(Line::Unchanged(old))),
                        "+" => Some(Some(Line::Added)),
                        _ => None,
                    });
                    (old, new) = (old + u32::from(" -".contains(sign)), new + u32::from(" +".contains(sign)));
                }
            }
            shown.push(None);
            assert_eq!((0..=new).map(|number| line(&patch, number)).collect::<Vec<_>>(), shown, "{patch}");
        }
    }
}
