//! Which columns look secret by their names. A wrong yes costs the user one edit, and a wrong no is a
//! leak, so the lists lean towards yes.

use rowrelay_schema::{Column, Kind};

/// These give a secret away wherever they stand in a name, as in `userpassword`.
#[rustfmt::skip]
const PARTS: &[&str] = &[
    "password", "passwd", "passphrase", "passcode", "passport", "pwd", "secret", "token",
    "credential", "mnemonic", "密码", "密钥", "口令", "身份证",
];
/// These must be whole words, or `pin` would take `shipping`. Two words may be run together.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "pass", "pw", "salt", "hash", "digest", "encrypted", "pin", "otp", "totp", "mfa", "jwt", "cookie",
    "cvv", "cvc", "ssn", "iban", "apikey", "appkey", "accesskey", "authkey", "privatekey",
    "privkey", "signingkey", "encryptionkey", "licensekey", "activationkey", "resetkey", "sessionkey",
    "sessionid", "authcode", "resetcode", "recoverycode", "backupcode", "verifycode",
    "verificationcode", "activationcode", "confirmationcode", "securitycode", "securityanswer",
    "cardnumber", "cardno", "creditcard", "bankcard", "bankaccount", "idcard", "idnumber",
    "socialsecurity",
];

pub fn looks_secret(column: &Column) -> bool {
    // `password_changed_at` tells of a secret, and holds none.
    let is_time =
        matches!(column.kind, Kind::Date | Kind::DateTime { .. } | Kind::Timestamp { .. });
    let words = words(&column.name);
    let joined = words.concat().replace("secretar", "");
    let pairs = words.windows(2).map(<[String]>::concat);
    let listed = |word: String| {
        WORDS
            .iter()
            .any(|listed| word.strip_prefix(listed).is_some_and(|rest| matches!(rest, "" | "s")))
    };
    !is_time
        && (PARTS.iter().any(|part| joined.contains(part))
            || words.iter().cloned().chain(pairs).any(listed))
}

/// The words of `reset_token2` or `resetToken`, in lower case.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for character in name.chars() {
        if after_lower && character.is_uppercase() {
            spaced.push(' ');
        }
        after_lower = character.is_lowercase();
        spaced.push(if character.is_alphabetic() { character } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
