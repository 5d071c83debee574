//! Collects what could not be read, and why.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::ResponseError;

use crate::client::ClientError;
use crate::client::partitions::error_name;
use crate::doctor::facts::Gap;

#[derive(Default)]
pub struct Gaps(RefCell<BTreeMap<(Gap, String), BTreeSet<String>>>);

impl Gaps {
    pub fn note<S: ToString>(&self, gap: Gap, why: impl Into<Why>, subjects: impl IntoIterator<Item = S>) {
        let mut subjects = subjects.into_iter().map(|subject| subject.to_string()).peekable();
        if subjects.peek().is_some() {
            self.0.borrow_mut().entry((gap, why.into().explain(gap))).or_default().extend(subjects);
        }
    }

    pub fn has(&self, gap: Gap) -> bool {
        self.0.borrow().keys().any(|(noted, _)| *noted == gap)
    }

    pub fn names(&self, gap: Gap, subject: &str) -> bool {
        self.0.borrow().iter().any(|((noted, _), subjects)| *noted == gap && subjects.contains(subject))
    }

    pub fn take(&self) -> BTreeMap<(Gap, String), BTreeSet<String>> {
        self.0.take()
    }

    /// For topics or groups whose names are not known.
    pub fn note_unnamed(&self, gap: Gap, sentence: &str) {
        self.0.borrow_mut().entry((gap, sentence.to_owned())).or_default();
    }
}

pub enum Why {
    Refused(ResponseError),
    Failed(String),
}

impl Why {
    pub fn explain(self, gap: Gap) -> String {
        use ResponseError::{ClusterAuthorizationFailed, GroupAuthorizationFailed, TopicAuthorizationFailed};
        let operation = match gap {
            Gap::TopicSettings | Gap::BrokerSettings => "DescribeConfigs",
            Gap::Producers | Gap::Hold => "Read",
            _ => "Describe",
        };
        let lacks = |resource| format!("this user lacks the ACL {operation} on the {resource}");
        match self {
            Self::Refused(TopicAuthorizationFailed) => lacks("topic"),
            Self::Refused(GroupAuthorizationFailed) => lacks("group"),
            Self::Refused(ClusterAuthorizationFailed) => lacks("cluster"),
            Self::Refused(error) => format!("the broker answered {}", error_name(error)),
            Self::Failed(why) => why,
        }
    }
}

impl From<ResponseError> for Why {
    fn from(error: ResponseError) -> Self {
        Self::Refused(error)
    }
}

impl From<ClientError> for Why {
    fn from(error: ClientError) -> Self {
        Self::Failed(match error {
            ClientError::Unsupported(api) => {
                format!("{api} is not offered, as by an older broker or under kafgate's deny_apis")
            }
            // Its own text gives advice for kafgate's config.
            ClientError::Tls(_) => "the TLS connection failed".to_owned(),
            other => other.to_string(),
        })
    }
}

impl From<&str> for Why {
    fn from(why: &str) -> Self {
        Self::Failed(why.to_owned())
    }
}
