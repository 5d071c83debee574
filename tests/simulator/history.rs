//! A set-up and a list of steps, all drawn from one seed. A step that does not apply does nothing, so any may be dropped.

use std::fmt;

use fastrand::Rng;

/// With ten broker ports, 11 and 12 contest those of 1 and 2.
const IDS: [i32; 10] = [1, 1, 1, 2, 2, 2, 3, 4, 11, 12];

#[derive(Clone, Debug)]
pub struct History {
    pub setup: Setup,
    /// Each after a pause, in milliseconds.
    pub steps: Vec<(u64, Step)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub seed: u64,
    pub brokers: i32,
    /// Brokers need SASL, and kafgate has no login.
    pub no_login: bool,
    /// Brokers say who they are, as from Kafka 4.4.
    pub identity_check: bool,
    /// The first seed is another kafgate that serves the same cluster.
    pub other_kafgate: bool,
    /// Until faults stop, the cluster gives a placeholder for its id, and no other cluster appears.
    pub initializing: bool,
    /// The one whose progress is checked.
    pub client: Client,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Usual,
    /// kafgate cannot tell where its login ends.
    Unborrowable,
    NeverLogsIn,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Kafka(Fault),
    Reload,
    /// A reload pins a broker's upstream to another cluster.
    PinToOtherCluster(i32),
    Upgrade,
    /// `None` is the bootstrap endpoint. The flag says whether the client then asks for Metadata.
    Connect(Option<i32>, Client, bool),
    /// Twenty sessions, 20 ms apart.
    Retry(i32, Client),
    /// A session that is still open asks for Metadata.
    Refresh(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// It stays in the map until faults stop.
    Crash(i32),
    Stop(i32),
    /// At the address that it had, if that is free.
    Start(i32),
    Move(i32),
    /// The old process lives on, cut off from the controller.
    MoveAndLiveOn(i32),
    Swap(i32, i32),
    /// The first stops, and the second starts at its address.
    Replace(i32, i32),
    /// Its map stays as it is now.
    CutOff(i32),
    /// It serves a map in which the two others are swapped.
    Misinform(i32, i32, i32),
    Rejoin(i32),
    /// It moves, and a broker of another cluster starts at its old address. The flag says if that rejects logins.
    GiveWayToOtherCluster(i32, bool),
    /// Another cluster has its address until faults stop.
    Displace(i32),
    /// It moves, and its old address leads to kafgate.
    GiveWayToLoop(i32),
    /// It moves, and packets to its old address are dropped, with no connection closed.
    Vanish(i32),
    /// It moves back to its first address, unless another broker has that.
    Return(i32),
    /// The first advertises the address of the second.
    Share(i32, i32),
    Slow(i32),
}

impl History {
    pub fn of(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let setup = Setup {
            seed,
            brokers: rng.i32(2..=4),
            no_login: rng.bool(),
            identity_check: rng.u8(..4) == 0,
            other_kafgate: rng.u8(..8) == 0,
            initializing: rng.u8(..16) == 0,
            client: pick(rng, &[Client::Usual, Client::Usual, Client::Unborrowable]),
        };
        let steps = (0..rng.usize(2..14)).map(|_| (pick(rng, &[0, 0, 2, 50, 50, 1100, 4000, 11_000]), step(rng)));
        let adds_cluster = |step| {
            matches!(
                step,
                Step::PinToOtherCluster(_) | Step::Kafka(Fault::GiveWayToOtherCluster(..) | Fault::Displace(_))
            )
        };
        Self { setup, steps: steps.filter(|&(_, step)| !(setup.initializing && adds_cluster(step))).collect() }
    }
}

fn step(rng: &mut Rng) -> Step {
    use Fault::*;
    let [a, b, c] = [(); 3].map(|()| pick(rng, &IDS));
    let client = pick(rng, &[Client::Usual, Client::Usual, Client::Unborrowable, Client::NeverLogsIn]);
    let rejects = rng.bool();
    let faults = [
        Crash(a),
        Stop(a),
        Start(a),
        Start(a),
        Move(a),
        MoveAndLiveOn(a),
        Swap(a, b),
        Swap(1, 2),
        Replace(a, b),
        CutOff(a),
        Misinform(a, b, c),
        Misinform(3, 1, 2),
        Rejoin(a),
        GiveWayToOtherCluster(a, rejects),
        GiveWayToLoop(a),
        Vanish(a),
        Displace(a),
        Return(a),
        Share(a, b),
        Slow(a),
    ];
    match rng.u8(..20) {
        0..8 => Step::Kafka(pick(rng, &faults)),
        8 => pick(rng, &[Step::Reload, Step::PinToOtherCluster(a)]),
        9 => pick(rng, &[Step::Upgrade, Step::Retry(a, client)]),
        10..13 => Step::Connect(None, client, true),
        13..18 => Step::Connect(Some(a), client, rng.bool()),
        _ => Step::Refresh(rng.usize(..8)),
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", self.setup)?;
        self.steps.iter().try_for_each(|(pause, step)| writeln!(f, "  after {pause} ms: {step:?}"))
    }
}
