//! Lists that come in pages.

use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::{Answer, Request, answer, items};
use crate::{Error, Result};

const MAX_PAGES: usize = 200;

impl Request<'_> {
    /// Every page of a list, decoded by [`items`]. A list that cannot be read to its end is an error.
    pub async fn all<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        self.all_at("").await
    }

    /// As [`Self::all`], for a list at a JSON pointer in each page, such as `/check_runs`.
    pub async fn all_at<T: DeserializeOwned>(self, pointer: &str) -> Result<Vec<T>> {
        self.first_at(usize::MAX, pointer).await
    }

    /// As [`Self::all_at`], but it asks for no further page once it has `enough` items.
    pub async fn first_at<T: DeserializeOwned>(self, enough: usize, pointer: &str) -> Result<Vec<T>> {
        let size = self.http.dialect.page.1;
        self.pages(size, enough, pointer).await
    }

    pub async fn all_in_pages_of<T: DeserializeOwned>(self, size: usize, pointer: &str) -> Result<Vec<T>> {
        self.pages(size, usize::MAX, pointer).await
    }

    async fn pages<T: DeserializeOwned>(self, size: usize, enough: usize, pointer: &str) -> Result<Vec<T>> {
        let parameter = self.http.dialect.page.0;
        let first = self.query(parameter, size);
        let (mut request, mut list, mut previous) = (first.clone(), Vec::new(), None);
        for number in 1..=MAX_PAGES {
            let answer = request.clone().send().await?;
            // Some lists ignore paging, and come whole each time.
            if previous.replace(answer.body.clone()).is_some_and(|previous| previous == answer.body) {
                return Ok(items(list));
            }
            let mut body: Value = answer.json()?;
            // GitHub answers a search that ran out of time with what it had found by then.
            if body["incomplete_results"] == true {
                return Err(Error::Transient("its search ran out of time; a narrower query may not".into()));
            }
            let page = match body.pointer_mut(pointer).map(Value::take) {
                Some(Value::Array(page)) => page,
                Some(Value::Null) => Vec::new(),
                _ => return Err(answer::unreadable("it is not a list")),
            };
            let total = answer.header("x-total-count").and_then(|total| total.parse::<usize>().ok());
            // A full page that was "not modified" may have gained a successor, and Gitea links only some lists.
            let more = !page.is_empty() && total.map_or(page.len() == size, |total| list.len() + page.len() < total);
            list.extend(page);
            match next_link(&answer) {
                _ if list.len() >= enough => return Ok(items(list)),
                // Only the query is taken, so a link leads to no other host, and a forge need not know its address.
                Some(link) => request.url.set_query(link.query()),
                None if more => request = first.clone().query("page", number + 1),
                None => return Ok(items(list)),
            }
        }
        Err(Error::Transient(format!("{} has more than {MAX_PAGES} pages", first.url.path())))
    }
}

/// Every page of a list whose pages each say where the next begins. `page` is first asked for `None`. Nulls are
/// left out.
pub(crate) async fn by_cursor<F>(page: impl Fn(Option<String>) -> F) -> Result<Vec<Value>>
where
    F: Future<Output = Result<(Value, Option<String>)>>,
{
    let (mut list, mut cursor) = (Vec::new(), None);
    for _ in 0..MAX_PAGES {
        let (Value::Array(items), next) = page(cursor).await? else {
            return Err(answer::unreadable("it is not a list"));
        };
        list.extend(items.into_iter().filter(|item| !item.is_null()));
        if next.is_none() {
            return Ok(list);
        }
        cursor = next;
    }
    Err(Error::Transient(format!("a list has more than {MAX_PAGES} pages")))
}

/// Every node of a GraphQL connection. `page` gives the connection, with its `pageInfo`, after a cursor.
pub(crate) async fn nodes<F>(page: impl Fn(Option<String>) -> F) -> Result<Vec<Value>>
where
    F: Future<Output = Result<Value>>,
{
    by_cursor(|after| {
        let page = page(after);
        async move {
            let mut page = page.await?;
            let info = &page["pageInfo"];
            let next = info["endCursor"].as_str().filter(|_| info["hasNextPage"] == true).map(str::to_owned);
            Ok((page.get_mut("nodes").map(Value::take).unwrap_or_default(), next))
        }
    })
    .await
}

fn next_link(answer: &Answer) -> Option<Url> {
    let links = answer.header("link")?.split('<').filter_map(|link| link.split_once('>'));
    let (target, _) = links.into_iter().find(|(_, parameters)| parameters.contains("rel=\"next\""))?;
    Url::parse(target).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_next_link_is_found_wherever_it_stands(
            relations in Just(["first", "prev", "next", "last"]).prop_shuffle(),
            count in 0..=4_usize,
            query in "[a-z,;=&%]{0,12}",
            comma in ", ?",
        ) {
            let target = |relation: &str| format!("https://forge.test/{relation}?{query}");
            let links: Vec<_> = relations[..count].iter().map(|it| format!("<{}>; rel=\"{it}\"", target(it))).collect();
            let headers = [(reqwest::header::LINK, links.join(&comma).parse().unwrap())].into_iter().collect();
            let found = next_link(&Answer { status: reqwest::StatusCode::OK, headers, body: Default::default() });
            assert_eq!(found.map(String::from), relations[..count].contains(&"next").then(|| target("next")));
        }
    }
}
