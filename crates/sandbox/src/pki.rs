//! A sandbox's keys and certificates.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CertifiedKey, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};

/// The certificate authority of one sandbox. Its key never leaves memory.
#[derive(Debug)]
pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(crate) fn new() -> Result<Self, rcgen::Error> {
        let mut params = subject("moorline sandbox authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        CertifiedIssuer::self_signed(params, new_key()?).map(Self)
    }

    pub(crate) fn certificate(&self) -> &rcgen::Certificate {
        self.0.as_ref()
    }

    pub(crate) fn server(&self) -> Result<CertifiedKey<KeyPair>, rcgen::Error> {
        let mut params = subject("moorline sandbox");
        params.subject_alt_names =
            CertificateParams::new(["127.0.0.1", "localhost"].map(String::from))?.subject_alt_names;
        self.issue(params, ExtendedKeyUsagePurpose::ServerAuth)
    }

    pub(crate) fn user(&self, name: &str) -> Result<CertifiedKey<KeyPair>, rcgen::Error> {
        self.issue(subject(name), ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn issue(
        &self,
        mut params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
    ) -> Result<CertifiedKey<KeyPair>, rcgen::Error> {
        params.extended_key_usages = vec![purpose];
        let signing_key = new_key()?;
        Ok(CertifiedKey { cert: params.signed_by(&signing_key, &self.0)?, signing_key })
    }
}

/// P-256 is the curve that both Go and ring have fast code for.
pub(crate) fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

pub(crate) fn new_token() -> Result<String, rcgen::Error> {
    let random = ring::rand::generate::<[u8; 24]>(&ring::rand::SystemRandom::new());
    Ok(hex::encode(random.map_err(|_| rcgen::Error::RingUnspecified)?.expose()))
}

fn subject(common_name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}
