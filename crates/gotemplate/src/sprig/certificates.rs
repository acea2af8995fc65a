//! X.509 certificates.

use std::{collections::HashSet, time::Duration};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose as Purpose, IsCa,
    Issuer, KeyUsagePurpose as Usage, SanType, SerialNumber,
};

use super::{
    encoding::from_base64,
    keys::{Algorithm, Key, to_pem},
};
use crate::{
    Call, Error, Field, Function,
    Param::{self, Int, List, Text},
    Record, Result, Type, Value, unicode,
};

const AUTHORITY: Param = Param::Named("sprig.certificate");
const DAY_SECONDS: i64 = 24 * 60 * 60;

static CERTIFICATE: Type = Type {
    fields: &[Field::new("Cert", "Cert"), Field::new("Key", "Key")],
    ..Type::new("sprig.certificate", "struct")
};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("genPrivateKey", &[Text], |call| {
        let algorithm = match call.text(0) {
            b"" | b"rsa" => Algorithm::Rsa { bits: 4096 },
            b"ecdsa" => Algorithm::Ecdsa,
            b"ed25519" => Algorithm::Ed25519,
            b"dsa" => return Err(Error::unsupported("DSA")),
            other => return Ok([b"Unknown type ", other].concat().into()),
        };
        Ok(Key::generate(call, algorithm)?.to_pem().into())
    }),
    Function::new("buildCustomCert", &[Text, Text], |call| {
        let decode =
            |index| from_base64(call.text(index)).map_err(|_| Error::invalid("an argument is not base64"));
        let (certificate, key) = (decode(0)?, decode(1)?);
        let der = pem::parse(&certificate).map(pem::Pem::into_contents).unwrap_or_default();
        x509_parser::parse_x509_certificate(&der)
            .map_err(|_| Error::invalid("argument 1 holds no certificate"))?;
        Key::parse(&key)?;
        Ok(Record::new(&CERTIFICATE, [certificate.into(), key.into()]).into())
    }),
    Function::new("genCA", &[Text, Int], |call| sign(call, authority(call)?, None, None)),
    Function::new("genCAWithKey", &[Text, Int, Text], |call| sign(call, authority(call)?, Some(2), None)),
    Function::new("genSelfSignedCert", &[Text, List, List, Int], |call| sign(call, leaf(call)?, None, None)),
    Function::new("genSelfSignedCertWithKey", &[Text, List, List, Int, Text], |call| {
        sign(call, leaf(call)?, Some(4), None)
    }),
    Function::new("genSignedCert", &[Text, List, List, Int, AUTHORITY], |call| {
        sign(call, leaf(call)?, None, Some(4))
    }),
    Function::new("genSignedCertWithKey", &[Text, List, List, Int, AUTHORITY, Text], |call| {
        sign(call, leaf(call)?, Some(5), Some(4))
    }),
];

fn params(call: Call<'_>, days: i64) -> Result<CertificateParams> {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    if !call.text(0).is_empty() {
        params.distinguished_name.push(DnType::CommonName, unicode::lossy(call.text(0)).into_owned());
    }
    params.serial_number = Some(SerialNumber::from_slice(&call.run.dice.bytes::<16>()?));
    // Go counts in nanoseconds, which wrap around after 292 years.
    let lifetime = days.wrapping_mul(DAY_SECONDS * 1_000_000_000) / 1_000_000_000;
    let start = call.run.dice.now().as_second();
    let moment = |seconds: i64| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(seconds.max(0) as u64);
    (params.not_before, params.not_after) = (moment(start), moment(start + lifetime));
    params.key_usages = vec![Usage::DigitalSignature, Usage::KeyEncipherment];
    params.extended_key_usages = vec![Purpose::ServerAuth, Purpose::ClientAuth];
    params.is_ca = IsCa::ExplicitNoCa;
    Ok(params)
}

fn authority(call: Call<'_>) -> Result<CertificateParams> {
    let mut params = params(call, call.int(1))?;
    params.key_usages.push(Usage::KeyCertSign);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    Ok(params)
}

fn leaf(call: Call<'_>) -> Result<CertificateParams> {
    let names = |index, what: &str, read: fn(&str) -> Option<SanType>| {
        let items = super::lists::items(call.any(index), call.meter())?;
        let names: Option<Vec<_>> =
            items.iter().map(|item| read(str::from_utf8(item.as_text()?).ok()?)).collect();
        names.ok_or_else(|| Error::invalid(format!("argument {} has to be a list of {what}", index + 1)))
    };
    let mut params = params(call, call.int(3))?;
    params.subject_alt_names = names(2, "names in ASCII", |name| name.try_into().ok().map(SanType::DnsName))?;
    params
        .subject_alt_names
        .extend(names(1, "IP addresses", |address| address.parse().ok().map(SanType::IpAddress))?);
    Ok(params)
}

fn issuer(certificate: &[u8], key: &[u8]) -> Result<Issuer<'static, rcgen::KeyPair>> {
    let invalid = || Error::invalid("the authority's certificate cannot be read");
    let der = pem::parse(certificate).map_err(|_| invalid())?.into_contents();
    let (_, parsed) = x509_parser::parse_x509_certificate(&der).map_err(|_| invalid())?;
    let (signer, mut seen) = (Key::parse(key)?.signer()?, HashSet::new());
    if *parsed.public_key().subject_public_key.data != *signer.public_key_raw() {
        return Err(Error::invalid("the key does not belong to the certificate"));
    }
    // The library keeps one value of each, so the issuer would not be the authority.
    if !parsed.subject().iter_attributes().all(|attribute| seen.insert(attribute.attr_type())) {
        return Err(Error::unsupported("an authority whose name has an attribute twice"));
    }
    Issuer::from_ca_cert_der(&der.as_slice().into(), signer).map_err(|_| invalid())
}

/// `key` and `authority` say which arguments hold those. Without them the key is new, and signs for itself.
fn sign(
    call: Call<'_>,
    mut params: CertificateParams,
    key: Option<usize>,
    authority: Option<usize>,
) -> Result<Value> {
    call.meter().spend(10_000)?;
    let key = key
        .map_or_else(|| Key::generate(call, Algorithm::Rsa { bits: 2048 }), |it| Key::parse(call.text(it)))?;
    let certificate = match authority.map(|index| call.any(index)) {
        Some(Value::Record(authority)) => {
            let part = |name| authority.get(name).and_then(Value::as_text).unwrap_or_default();
            params.use_authority_key_identifier_extension = true;
            params.signed_by(&key.signer()?, &issuer(part("Cert"), part("Key"))?)
        }
        _ => params.self_signed(&key.signer()?),
    };
    let certificate = certificate.map_err(|_| Error::invalid("the certificate cannot be signed"))?;
    Ok(Record::new(&CERTIFICATE, [to_pem("CERTIFICATE", certificate.der()).into(), key.to_pem().into()])
        .into())
}
