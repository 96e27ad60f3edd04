//! What Linear charges for a query: a point for an object, a tenth for a property, and a connection's contents once for
//! each node that it asks for.

const DEFAULT_PAGE: u64 = 50;

/// Of a query without fragments.
pub fn complexity(query: &str) -> u64 {
    selection(&mut query.split_once('{').unwrap().1).0.div_ceil(10)
}

/// Reads past the closing brace. Gives the tenths, and whether these were a connection's fields.
fn selection(rest: &mut &str) -> (u64, bool) {
    let (mut tenths, mut is_connection) = (0, false);
    while !skip(rest, '}') {
        let name = until(rest, &[' ', '(']);
        let arguments = if skip(rest, '(') { until(rest, &[')']) } else { "" };
        skip(rest, ')');
        let first = arguments.split(", ").find_map(|argument| argument.strip_prefix("first: ")?.parse().ok());
        is_connection |= name == "nodes";
        tenths += match skip(rest, '{').then(|| selection(rest)) {
            Some((inner, true)) => first.unwrap_or(DEFAULT_PAGE) * inner,
            Some((inner, false)) => 10 + inner,
            // An alias is no property.
            None => u64::from(!name.ends_with(':')),
        };
    }
    (tenths, is_connection)
}

fn skip(rest: &mut &str, mark: char) -> bool {
    *rest = rest.trim_start();
    rest.strip_prefix(mark).map(|after| *rest = after).is_some()
}

fn until<'a>(rest: &mut &'a str, ends: &[char]) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(ends).unwrap());
    *rest = after;
    taken
}

#[test]
fn the_examples_in_linears_docs_cost_what_it_says() {
    let issues =
        |page| format!("query Q {{ user(id: \"me\") {{ issues{page} {{ nodes {{ id title createdAt }} }} }} }}");
    let queries = ["query Q { user(id: \"me\") { name } }".to_owned(), issues(""), issues("(first: 10)")];
    assert_eq!(queries.map(|query| complexity(&query)), [2, 66, 14]);
}
