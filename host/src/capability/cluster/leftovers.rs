//! A plugin is given a server's page a part at a time. The rest waits here, so that it is not fetched again.

use std::collections::VecDeque;

use crate::{
    cluster::{Page, Query},
    model::Kind,
};

/// Lists that one call has begun and not finished. An older one is fetched again if it goes on.
const MOST_LISTS: usize = 8;

/// A server, a kind, and the query that continues the list.
pub type Continuation = (usize, Kind, Query);

#[derive(Default)]
pub struct Leftovers(VecDeque<(Continuation, Page)>);

impl Leftovers {
    pub fn take(&mut self, wanted: &Continuation) -> Option<Page> {
        let position = self.0.iter().position(|(continuation, _)| continuation == wanted)?;
        self.0.remove(position).map(|(_, page)| page)
    }

    /// Returns the first part of the page that answered `asked`, and keeps the rest.
    pub fn split(&mut self, mut asked: Continuation, mut whole: Page) -> Page {
        let part = Page::fill(whole.items.iter().cloned(), asked.2.limit(), &asked.2.cursor);
        let Some(cursor) = &part.next else { return whole };
        asked.2.cursor = cursor.clone();
        whole.items.drain(..part.items.len());
        self.0.push_back((asked, whole));
        while self.0.len() > MOST_LISTS
            || self.0.iter().map(|(_, page)| page.bytes()).sum::<usize>() > Page::LARGEST
        {
            self.0.pop_front();
        }
        part
    }
}
