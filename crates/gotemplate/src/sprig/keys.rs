//! Private keys, in the forms of PEM that Sprig writes and reads.

use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::KeyPair;
use rsa::{
    PrivateKey as RsaKey,
    pkcs1::{DecodeRsaPrivateKey, EncodeRsaPrivateKey},
    pkcs8::{
        AlgorithmIdentifierRef, DecodePrivateKey, EncodePrivateKey, ObjectIdentifier, PrivateKeyInfoRef,
        der::{Decode, Encode, asn1::OctetStringRef},
    },
};
use sec1::{EcParameters, EcPrivateKey};

use crate::{Call, Error, Result};

const ELLIPTIC_CURVE: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.2.1");
const P256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.3.1.7");
const ED25519: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.112");
/// What an RSA key counts for, which takes a good part of a second.
const RSA_STEPS: usize = 250_000;

#[derive(Clone, Copy)]
pub(super) enum Algorithm {
    Rsa { bits: usize },
    Ecdsa,
    Ed25519,
}

/// A private key of any algorithm, as PKCS #8.
pub(super) struct Key(Vec<u8>);

impl Key {
    /// A stand-in is always Ed25519: any bytes are such a key, and its signatures need no random number.
    pub(super) fn generate(call: Call<'_>, algorithm: Algorithm) -> Result<Self> {
        let dice =
            if let Algorithm::Rsa { .. } = algorithm { &call.run.dice.for_rsa_key() } else { &call.run.dice };
        let der = match algorithm {
            Algorithm::Rsa { bits } if dice.is_real() => {
                call.meter().spend(RSA_STEPS)?;
                let mut random = rsa::rand_core::UnwrapErr(getrandom::SysRng);
                RsaKey::new(&mut random, bits)
                    .ok()
                    .and_then(|key| Some(key.to_pkcs8_der().ok()?.as_bytes().into()))
            }
            Algorithm::Ecdsa if dice.is_real() => KeyPair::generate().ok().map(|pair| pair.serialize_der()),
            _ => {
                let seed: [u8; 32] = dice.bytes()?;
                OctetStringRef::new(&seed)
                    .and_then(|seed| seed.to_der())
                    .ok()
                    .and_then(|seed| wrap(ED25519, None, &seed))
            }
        };
        der.map(Self).ok_or_else(|| Error::invalid("the key cannot be generated"))
    }

    pub(super) fn parse(text: &[u8]) -> Result<Self> {
        let block = pem::parse(text).map_err(|_| Error::invalid("the key is not in the PEM format"))?;
        let der = block.contents();
        let pkcs8 = match block.tag() {
            "PRIVATE KEY" => PrivateKeyInfoRef::from_der(der).ok().map(|_| der.into()),
            "RSA PRIVATE KEY" => RsaKey::from_pkcs1_der(der)
                .ok()
                .and_then(|key| Some(key.to_pkcs8_der().ok()?.as_bytes().into())),
            "EC PRIVATE KEY" => {
                let curve = EcPrivateKey::from_der(der).ok().and_then(|key| key.parameters?.named_curve());
                curve.and_then(|curve| wrap(ELLIPTIC_CURVE, Some(&curve), der))
            }
            "DSA PRIVATE KEY" => return Err(Error::unsupported("DSA")),
            _ => None,
        };
        pkcs8.map(Self).ok_or_else(|| Error::invalid("the text holds no valid private key"))
    }

    pub(super) fn signer(&self) -> Result<KeyPair> {
        KeyPair::try_from(self.0.as_slice())
            .map_err(|_| Error::unsupported("signing with a key of this kind or size"))
    }

    /// RSA and ECDSA keys have older forms of their own, which Sprig prefers.
    pub(super) fn to_pem(&self) -> String {
        let as_rsa = || Some(RsaKey::from_pkcs8_der(&self.0).ok()?.to_pkcs1_der().ok()?.as_bytes().to_vec());
        let as_ecdsa = || {
            let info = PrivateKeyInfoRef::from_der(&self.0)
                .ok()
                .filter(|info| info.algorithm.oid == ELLIPTIC_CURVE)?;
            let parameters = Some(EcParameters::NamedCurve(info.algorithm.parameters_oid().unwrap_or(P256)));
            EcPrivateKey { parameters, ..EcPrivateKey::from_der(info.private_key.as_bytes()).ok()? }
                .to_der()
                .ok()
        };
        (as_rsa().map(|der| to_pem("RSA PRIVATE KEY", &der)))
            .or_else(|| as_ecdsa().map(|der| to_pem("EC PRIVATE KEY", &der)))
            .unwrap_or_else(|| to_pem("PRIVATE KEY", &self.0))
    }
}

fn wrap(oid: ObjectIdentifier, curve: Option<&ObjectIdentifier>, key: &[u8]) -> Option<Vec<u8>> {
    let algorithm = AlgorithmIdentifierRef { oid, parameters: curve.map(Into::into) };
    PrivateKeyInfoRef::new(algorithm, OctetStringRef::new(key).ok()?).to_der().ok()
}

pub(super) fn to_pem(label: &str, der: &[u8]) -> String {
    pem::encode_config(&Pem::new(label, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}
