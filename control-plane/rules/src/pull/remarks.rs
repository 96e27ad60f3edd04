//! What people and bots have said on a pull request, and which of it is for the author.

use std::collections::BTreeSet;

use super::{
    Details, Followed,
    text::is_ours,
    view::{Comment, Discussion, Login, Place, Review, ReviewState},
};
use crate::ids::Commit;

pub(super) struct Remark<'a> {
    /// Unique among reviews and comments together.
    pub key: String,
    pub author: &'a Login,
    pub body: &'a str,
    pub place: Option<&'a Place>,
    /// The head that it was said of.
    pub commit: Option<&'a Commit>,
    pub requests_changes: bool,
    pub weight: Weight,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Weight {
    /// It sends the work back.
    Wakes,
    /// It would, but the work had changed before it was said.
    Late,
    /// It goes along with one that does: talk in the conversation, or a note from someone who approves.
    Aside,
}

impl Discussion {
    /// Those whose standing with the repo matters.
    pub fn voices(&self) -> BTreeSet<&Login> {
        let reviews = self.reviews.iter().map(|it| (&it.author, &it.body));
        let all = reviews.chain(self.comments.iter().map(|it| (&it.author, &it.body)));
        all.filter(|(_, body)| !is_ours(body)).map(|(author, _)| author).collect()
    }

    /// The trusted reviewers whose last verdict is this one.
    pub(super) fn standing(&self, details: &Details, state: ReviewState) -> BTreeSet<&Login> {
        let stands = |review: &&Review| self.last_verdict(&review.author).is_some_and(|last| last.id == review.id);
        let reviews = self.reviews.iter().filter(|it| it.state == state && details.trusts(&it.author));
        reviews.filter(stands).map(|review| &review.author).collect()
    }

    fn last_verdict(&self, author: &Login) -> Option<&Review> {
        self.reviews.iter().rfind(|it| it.author == *author && it.state != ReviewState::Commented)
    }

    /// Whether its author has approved with it or since.
    fn is_settled(&self, review: &Review) -> bool {
        let mut since = self.reviews.iter().skip_while(|it| it.id != review.id);
        since.any(|it| it.author == review.author && it.state == ReviewState::Approved)
    }

    fn weigh(&self, review: &Review, followed: &Followed) -> Weight {
        match &review.commit {
            _ if self.is_settled(review) => Weight::Aside,
            Some(commit) if !followed.heads.contains(commit) && !followed.timely.contains(&review.id) => Weight::Late,
            _ => Weight::Wakes,
        }
    }

    /// All that is open and comes from someone who may direct the author, whether or not an author has had it.
    pub(super) fn remarks<'a>(&'a self, followed: &Followed, details: &Details) -> Vec<Remark<'a>> {
        let of_review = |review: &'a Review| {
            let requests_changes = review.state == ReviewState::ChangesRequested;
            let says_something = requests_changes || !review.body.trim().is_empty();
            (says_something && review.state != ReviewState::Dismissed).then(|| Remark {
                key: format!("review {}", review.id),
                author: &review.author,
                body: &review.body,
                place: None,
                commit: review.commit.as_ref(),
                requests_changes,
                weight: self.weigh(review, followed),
            })
        };
        let of_comment = |comment: &'a Comment| {
            let review = self.reviews.iter().find(|review| Some(&review.id) == comment.review.as_ref());
            let weight = match review {
                Some(review) => self.weigh(review, followed),
                None if comment.place.is_some() || details.policy.names_bot(&comment.author) => Weight::Wakes,
                None => Weight::Aside,
            };
            (!comment.resolved && review.is_none_or(|it| it.state != ReviewState::Dismissed)).then(|| Remark {
                key: format!("comment {}", comment.id),
                author: &comment.author,
                body: &comment.body,
                place: comment.place.as_ref(),
                commit: review.and_then(|review| review.commit.as_ref()),
                requests_changes: false,
                weight,
            })
        };
        let all = self.reviews.iter().filter_map(of_review).chain(self.comments.iter().filter_map(of_comment));
        all.filter(|remark| details.trusts(remark.author) && !is_ours(remark.body)).collect()
    }
}
