use std::sync::Arc;
use std::time::{Duration, Instant};

use super::owner::Owner;
use super::{Issued, Need, Step, TokenError, Trial};
use crate::addr::{HostPort, ListenAddr, RealAddr};
use crate::config::Cluster;
use crate::routing::Target;

const HOUR: Duration = Duration::from_secs(3600);
const SECOND: Duration = Duration::from_secs(1);

/// A principal, and brokers that answer at once. Tokens are numbered from 1.
struct World {
    owner: Owner<u32>,
    now: Instant,
    created: u32,
    asked: u32,
    failure: Option<fn() -> TokenError>,
    trial: fn(u32, u16) -> Trial,
}

fn broker(port: u16) -> Target {
    let cluster = Cluster::new("orders", Vec::new(), ListenAddr(([127, 0, 0, 1], 9092).into()));
    Target::of_seed(&cluster, &RealAddr(HostPort::new("k", port)))
}

fn rejected_if(is_rejected: bool) -> Trial {
    if is_rejected { Trial::Rejected("no".to_owned()) } else { Trial::Accepted }
}

impl World {
    fn new() -> Self {
        let trial = |_, _| Trial::Accepted;
        Self { owner: Owner::default(), now: Instant::now(), created: 0, asked: 0, failure: None, trial }
    }

    fn next(&mut self, need: Need) -> Step<u32> {
        self.owner.next(need, self.now, self.now)
    }

    fn create(&mut self) {
        self.asked += 1;
        self.created += u32::from(self.failure.is_none());
        let issued = Issued { token: self.created, asked_at: self.now, life: HOUR };
        self.owner.created(self.failure.map_or(Ok(issued), |failure| Err(failure())), self.now);
    }

    fn get(&mut self, need: Need) -> Result<Arc<u32>, String> {
        let since = self.now;
        for _ in 0..10 {
            match self.owner.next(need, since, self.now) {
                Step::Use(token) => return Ok(token),
                Step::Refuse(error) => return Err(error.to_string()),
                Step::Create => self.create(),
                Step::Try { token, broker, until } => {
                    let trial = (self.trial)(*token, broker.real().port);
                    if matches!(trial, Trial::Rejected(_)) {
                        self.now = until;
                    }
                    self.owner.tried(&token, &broker, trial, self.now);
                }
                Step::Wait => panic!("it waits, and no work is under way"),
            }
        }
        panic!("it goes round in circles");
    }

    fn log_in(&mut self, port: u16) -> Option<u32> {
        self.get(Need::FirstLogin(&broker(port))).ok().map(|token| *token)
    }

    fn renew(&mut self, port: u16) -> Option<u32> {
        self.get(Need::Renewal(&broker(port))).ok().map(|token| *token)
    }
}

#[test]
fn one_session_starts_each_piece_of_work_and_the_others_wait() {
    let (mut world, broker) = (World::new(), broker(1));
    let need = Need::FirstLogin(&broker);
    assert!(matches!([world.next(need), world.next(need)], [Step::Create, Step::Wait]));
    world.create();
    assert!(matches!([world.next(need), world.next(need)], [Step::Try { .. }, Step::Wait]));
}

#[test]
fn new_sessions_do_not_wait_for_a_replacement_or_its_trial() {
    let (mut world, broker) = (World::new(), broker(1));
    let need = Need::FirstLogin(&broker);
    world.log_in(1);
    world.now += HOUR / 2;
    assert!(matches!([world.next(need), world.next(need)], [Step::Create, Step::Use(old)] if *old == 1));
    world.create();
    assert!(matches!([world.next(need), world.next(need)], [Step::Try { .. }, Step::Use(old)] if *old == 1));
}

#[test]
fn a_token_serves_through_an_outage_until_just_before_its_end() {
    let mut world = World::new();
    world.log_in(1);
    world.failure = Some(|| TokenError::Unanswered);
    world.now += HOUR - 6 * SECOND;
    assert_eq!([world.renew(1), world.log_in(2)], [Some(1); 2]);
    world.now += SECOND;
    assert_eq!(world.log_in(1), None);
}

#[test]
fn a_withdrawn_acl_ends_the_use_of_a_token_at_its_half_life() {
    let mut world = World::new();
    world.log_in(1);
    world.failure = Some(|| TokenError::NotAuthorized { requester: String::new(), owner: String::new() });
    world.now += HOUR / 2;
    assert_eq!(world.log_in(1), None);
}

#[test]
fn a_broker_that_lacks_the_new_token_gets_the_old_one() {
    let mut world = World::new();
    world.log_in(1);
    world.now += HOUR / 2;
    world.trial = |token, port| rejected_if((token, port) == (2, 1));
    assert_eq!([world.renew(1), world.renew(2)], [Some(1), Some(2)]);
}

#[test]
fn a_trial_with_no_answer_costs_no_session() {
    let mut world = World::new();
    world.trial = |_, _| Trial::Unanswered;
    assert_eq!([world.log_in(1), world.renew(1)], [Some(1); 2]);
}

#[test]
fn a_new_token_keeps_its_time_to_spread_after_a_trial_with_no_answer() {
    let (mut world, broker) = (World { trial: |_, _| Trial::Unanswered, ..World::new() }, broker(1));
    let token = world.get(Need::FirstLogin(&broker)).unwrap();
    world.owner.doubt(&token, &broker);
    assert!(matches!(world.next(Need::FirstLogin(&broker)), Step::Try { until, .. } if until > world.now));
}

#[test]
fn a_rejected_session_alone_creates_no_token() {
    let (mut world, broker) = (World::new(), broker(1));
    for _ in 0..10 {
        let token = world.get(Need::FirstLogin(&broker)).unwrap();
        world.owner.doubt(&token, &broker);
    }
    assert_eq!(world.created, 1);
}

#[test]
fn lasting_faults_cost_about_two_requests_a_minute_however_many_sessions_come() {
    let refusing = World { failure: Some(|| TokenError::Disabled), ..World::new() };
    let with_another_key = World { trial: |_, port| rejected_if(port == 1), ..World::new() };
    for mut world in [refusing, with_another_key] {
        let end = world.now + HOUR;
        while world.now < end {
            assert_eq!(world.log_in(1), None);
            world.log_in(2);
            world.now += SECOND / 4;
        }
        assert!(world.asked <= 130, "{}", world.asked);
        (world.failure, world.trial, world.now) = (None, |_, _| Trial::Accepted, world.now + 30 * SECOND);
        assert!(world.log_in(1).is_some());
    }
}
