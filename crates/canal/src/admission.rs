//! Who may connect, and how many at once.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use secrecy::{ExposeSecret, SecretString};
use sha1::{Digest, Sha1};
use subtle::ConstantTimeEq;

use crate::packets::SignIn;
use crate::settings::Settings;

const MOST_CONNECTIONS: usize = 256;
/// One address cannot take every place without knowing the password.
const MOST_STRANGERS: usize = 32;

/// The rules of one server, and its open connections.
pub struct Admission {
    settings: Settings,
    password: Option<SecretString>,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    all: usize,
    /// How many connections from each address have not signed in.
    strangers: HashMap<IpAddr, usize>,
}

/// One connection's place.
pub struct Seat {
    admission: Arc<Admission>,
    pub address: IpAddr,
    is_signed_in: bool,
}

impl Admission {
    pub fn new(settings: Settings, password: Option<SecretString>) -> Arc<Admission> {
        Arc::new(Admission { settings, password, open: Mutex::default() })
    }

    /// Returns `None` if there is no room.
    pub fn seat(self: &Arc<Self>, address: IpAddr) -> Option<Seat> {
        let (mut open, address) = (self.open(), address.to_canonical());
        if open.all >= MOST_CONNECTIONS || open.strangers.get(&address) >= Some(&MOST_STRANGERS) {
            return None;
        }
        open.all += 1;
        *open.strangers.entry(address).or_default() += 1;
        Some(Seat { admission: self.clone(), address, is_signed_in: false })
    }

    fn open(&self) -> MutexGuard<'_, Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Open {
    fn forget_stranger(&mut self, address: IpAddr) {
        self.strangers.entry(address).and_modify(|count| *count -= 1);
        self.strangers.retain(|_, count| *count > 0);
    }
}

impl Seat {
    /// The error is what to tell a client that is not admitted.
    pub fn sign_in(&mut self, request: &SignIn, seed: &[u8]) -> Result<(), &'static str> {
        let Admission { settings, password, .. } = &*self.admission;
        match settings.user.as_ref().zip(password.as_ref()) {
            _ if settings.trust.iter().any(|network| network.0.contains(&self.address)) => {}
            None if self.address.is_loopback() => {}
            None => return Err("auth failed: this address is not in `canal.trust`"),
            Some((user, password)) => {
                // Clients up to 1.1.3, and the one for Python, send the password as it is.
                let password = password.expose_secret().as_bytes();
                let knows_it = request.password.ct_eq(scramble(password, seed).as_bytes())
                    | request.password.ct_eq(password);
                if !bool::from(knows_it & request.user.as_bytes().ct_eq(user.as_bytes())) {
                    return Err("auth failed: wrong user or password");
                }
            }
        }
        self.admission.open().forget_stranger(self.address);
        self.is_signed_in = true;
        Ok(())
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut open = self.admission.open();
        open.all -= 1;
        if !self.is_signed_in {
            open.forget_stranger(self.address);
        }
    }
}

fn scramble(password: &[u8], seed: &[u8]) -> String {
    let hash = Sha1::digest(password);
    let mask = Sha1::new().chain_update(seed).chain_update(Sha1::digest(hash)).finalize();
    hex::encode(Vec::from_iter(hash.iter().zip(mask).map(|(byte, mask)| byte ^ mask)))
}
