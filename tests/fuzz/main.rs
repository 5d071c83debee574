//! The fuzzers' checks on seeded inputs, and on what the fuzzers have found. `tests/fuzz/run` fuzzes for real.

mod checks;

fn random_inputs(count: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(move |_| (0..random.usize(..80)).map(|_| random.u8(..)).collect())
}

#[test]
fn no_client_can_make_an_honest_broker_leak() {
    assert!(random_inputs(3000).map(|input| checks::requests::check(&input)).sum::<usize>() > 1000);
}

#[test]
fn no_response_shows_a_client_a_real_address() {
    assert!(random_inputs(3000).map(|input| checks::responses::check(&input)).sum::<usize>() > 500);
}

#[test]
fn the_example_configs_cut_anywhere_are_served_or_reported() {
    let mut outcomes = Vec::new();
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/config")).unwrap() {
        let text = std::fs::read(entry.unwrap().path()).unwrap();
        outcomes.extend((0..=text.len()).rev().step_by(23).map(|end| checks::config::check(&text[..end])));
    }
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}
