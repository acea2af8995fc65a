//! Hashes, passwords and AES.

use aes::{
    Aes256,
    cipher::{
        BlockModeDecrypt, BlockModeEncrypt, KeyIvInit,
        block_padding::{NoPadding, Pkcs7},
    },
};
use base64::{Engine, prelude::BASE64_STANDARD};
use ring::{digest, hmac};

use super::encoding::from_base64;
use crate::{
    Call, Error, Function,
    Param::{Named, Text},
    Result, Value,
};

/// What a hash that is slow on purpose counts for.
const SLOW_HASH_STEPS: usize = 200_000;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("sha1sum", &[Text], |call| Ok(hash(&digest::SHA1_FOR_LEGACY_USE_ONLY, call))),
    Function::new("sha256sum", &[Text], |call| Ok(hash(&digest::SHA256, call))),
    Function::new("sha512sum", &[Text], |call| Ok(hash(&digest::SHA512, call))),
    Function::new("adler32sum", &[Text], |call| Ok(adler2::adler32_slice(call.text(0)).to_string().into())),
    Function::new("bcrypt", &[Text], |call| Ok(bcrypt(call, call.text(0))?.into())),
    Function::new("htpasswd", &[Text, Text], |call| {
        Ok(match call.text(0) {
            user if user.contains(&b':') => [b"invalid username: ", user].concat().into(),
            user => [user, b":", bcrypt(call, call.text(1))?.as_bytes()].concat().into(),
        })
    }),
    Function::new("derivePassword", &[Named("uint32"), Text, Text, Text, Text], derive_password),
    Function::new("encryptAES", &[Text, Text], |call| {
        if call.text(1).is_empty() {
            return Ok("".into());
        }
        let vector: [u8; 16] = call.run.dice.bytes()?;
        let cipher = cbc::Encryptor::<Aes256>::new(&aes_key(call).into(), &vector.into());
        Ok(BASE64_STANDARD
            .encode([&vector[..], &cipher.encrypt_padded_vec::<Pkcs7>(call.text(1))].concat())
            .into())
    }),
    Function::new("decryptAES", &[Text, Text], |call| match call.text(1) {
        [] => Ok("".into()),
        text => Ok(decrypt(aes_key(call), text)
            .ok_or_else(|| Error::invalid("the text cannot be decrypted"))?
            .into()),
    }),
];

fn hash(algorithm: &'static digest::Algorithm, call: Call<'_>) -> Value {
    hex::encode(digest::digest(algorithm, call.text(0))).into()
}

fn bcrypt(call: Call<'_>, password: &[u8]) -> Result<String> {
    if password.len() > 72 {
        return Ok("failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".into());
    }
    call.meter().spend(SLOW_HASH_STEPS)?;
    let cost = if call.run.dice.is_real() { 10 } else { 4 };
    let parts = bcrypt::hash_with_salt(password, cost, call.run.dice.bytes()?);
    let parts = parts.map_err(|_| Error::invalid("the password cannot be hashed"))?;
    // A stand-in is quicker to make, but has to differ from a real hash only where chance has a part.
    Ok(parts.format_for_version(bcrypt::Version::TwoA).replace("$04$", "$10$"))
}

/// The password is the key, cut or filled with zeros to its length.
fn aes_key(call: Call<'_>) -> [u8; 32] {
    std::array::from_fn(|index| call.text(0).get(index).copied().unwrap_or_default())
}

fn decrypt(key: [u8; 32], text: &[u8]) -> Option<Vec<u8>> {
    let bytes = from_base64(text).ok()?;
    let (vector, blocks) = bytes.split_first_chunk::<16>()?;
    let cipher = cbc::Decryptor::<Aes256>::new(&key.into(), &(*vector).into());
    // Sprig believes the last byte, and does not check the rest of the padding.
    let mut plain = cipher.decrypt_padded_vec::<NoPadding>(blocks).ok()?;
    plain.truncate(plain.len().checked_sub(usize::from(*plain.last()?))?);
    Some(plain)
}

/// The Master Password algorithm.
fn derive_password(call: Call<'_>) -> Result<Value> {
    const SCOPE: &[u8] = b"com.lyndir.masterpassword";
    let Some(patterns) = password_patterns(call.text(1)) else {
        return Ok([b"cannot find password template ", call.text(1)].concat().into());
    };
    call.meter().spend(SLOW_HASH_STEPS)?;
    let scoped = |text: &[u8]| [SCOPE, &(text.len() as u32).to_be_bytes(), text].concat();
    let mut key = [0; 64];
    let derived = scrypt::Params::new(15, 8, 2).ok();
    let derived =
        derived.and_then(|cost| scrypt::scrypt(call.text(2), &scoped(call.text(3)), &cost, &mut key).ok());
    derived.ok_or_else(|| Error::invalid("no key can be derived"))?;

    let site = [scoped(call.text(4)), (call.int(0) as u32).to_be_bytes().into()].concat();
    let seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &site);
    let (mut seed, patterns) =
        (seed.as_ref().iter().map(|byte| usize::from(*byte)), Vec::from_iter(patterns.split(',')));
    let pattern = patterns[seed.next().unwrap_or_default() % patterns.len()];
    let choose = |(class, choice)| characters_of(class)[choice % characters_of(class).len()];
    Ok(pattern.bytes().zip(seed).map(choose).collect::<Vec<_>>().into())
}

fn password_patterns(kind: &[u8]) -> Option<&'static str> {
    Some(match kind {
        b"maximum" => "anoxxxxxxxxxxxxxxxxx,axxxxxxxxxxxxxxxxxno",
        b"long" => {
            "CvcvnoCvcvCvcv,CvcvCvcvnoCvcv,CvcvCvcvCvcvno,CvccnoCvcvCvcv,CvccCvcvnoCvcv,CvccCvcvCvcvno,\
             CvcvnoCvccCvcv,CvcvCvccnoCvcv,CvcvCvccCvcvno,CvcvnoCvcvCvcc,CvcvCvcvnoCvcc,CvcvCvcvCvccno,\
             CvccnoCvccCvcv,CvccCvccnoCvcv,CvccCvccCvcvno,CvcvnoCvccCvcc,CvcvCvccnoCvcc,CvcvCvccCvccno,\
             CvccnoCvcvCvcc,CvccCvcvnoCvcc,CvccCvcvCvccno"
        }
        b"medium" => "CvcnoCvc,CvcCvcno",
        b"short" => "Cvcn",
        b"basic" => "aaanaaan,aannaaan,aaannaaa",
        b"pin" => "nnnn",
        _ => return None,
    })
}

fn characters_of(class: u8) -> &'static [u8] {
    match class {
        b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
        b'v' => b"aeiou",
        b'c' => b"bcdfghjklmnpqrstvwxyz",
        b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        b'n' => b"0123456789",
        b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}
