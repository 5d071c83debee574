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
fn no_order_or_splitting_of_frames_passes_a_request_before_its_login_is_accepted() {
    assert!(random_inputs(20_000).map(|input| checks::admission::check(&input)).sum::<usize>() > 500);
}

#[test]
fn a_name_from_a_damaged_login_is_plain_and_no_secret() {
    assert!(random_inputs(20_000).map(|input| checks::user_names::check(&input)).sum::<usize>() > 5000);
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

#[test]
fn the_held_limit_applies_however_the_bytes_are_split() {
    let input = b"\x02\x29\x7e\x7e\xff\xff\x40\x16\x04\xff\xf6\x00\x00\xff\x33\x08\x10\x10\x8e\x00\x11\x00\x40\xad\
                  \x01\x00\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x1f\xf8\x00\xff\x2e\x0a\xbf";
    assert_eq!(checks::responses::check(input), 0);
}

#[test]
fn a_bare_token_that_looks_like_an_api_key_passes_unchanged() {
    assert!(checks::requests::check(b"\x01\x28\x09\x00\x00\x2c\x01\x00\x00\x28\x28\x5b\xcf\x09\xda\xa5\x2e") > 0);
}

#[test]
fn no_edit_makes_a_certificate_pass_or_a_store_or_list_panic() {
    assert!(checks::certificates::check(&[]), "the samples themselves are good");
    // A few edits leave more of a file to be read than many do.
    let outcomes: Vec<_> =
        random_inputs(1500).map(|input| checks::certificates::check(&input[..input.len() % 12])).collect();
    assert!(outcomes.contains(&false));
}

#[test]
fn an_intermediate_with_a_byte_after_its_end_is_not_used() {
    let [high, low] = (include_bytes!("samples/intermediate.der").len() as u16).to_be_bytes();
    assert!(!checks::certificates::check(&[0x11, high, low, 0]));
}
