//! A name that is read from a SASL message is short and plain, and never part of the secret.

use kafgate::wire::user_name::{in_oauth, in_plain, in_scram};

use super::choices::Choices;

/// The claims are `{"aud":["a"],"sub":"billing","act":{"sub":"other"}}`.
const MESSAGES: [&[u8]; 4] = [
    b"billing\0billing\0hunter2",
    b"\0billing\0hunter2",
    b"n,a=bill=2Cing,n=bill=2Cing,r=hunter2,x=y",
    b"n,,\x01auth=Bearer e30.eyJhdWQiOlsiYSJdLCJzdWIiOiJiaWxsaW5nIiwiYWN0Ijp7InN1YiI6Im90aGVyIn19.hunter2\x01\x01",
];

/// Returns how many names were read.
pub fn check(input: &[u8]) -> usize {
    let mut choices = Choices(input);
    let message = choices.pick(&MESSAGES);
    let read = |message: &[u8]| [in_plain(message), in_scram(message), in_oauth(message, "sub")];
    let (of_input, of_damaged) = (read(input), read(&choices.damage(message)));
    for name in of_input.iter().chain(&of_damaged).flatten() {
        assert!((1..=256).contains(&name.len()) && name.trim() == name && !name.contains(char::is_control), "{name:?}");
    }
    let is_in_input = |secret: &[u8]| input.windows(secret.len()).any(|window| window == secret);
    let names_secret = of_damaged.iter().flatten().any(|name| name == "hunter2");
    // A zero byte that is put after a password makes it a name, to a broker too.
    assert!(!names_secret || is_in_input(b"hunter2") || of_damaged[0].is_some());
    of_damaged.iter().flatten().count()
}
