//! Random text and numbers.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    Call, Error, Function,
    Param::{Int, Text},
    Result, Value, unicode,
};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("randAlphaNum", &[Int], |call| text(call, u8::is_ascii_alphanumeric)),
    Function::new("randAlpha", &[Int], |call| text(call, u8::is_ascii_alphabetic)),
    Function::new("randNumeric", &[Int], |call| text(call, u8::is_ascii_digit)),
    Function::new("randAscii", &[Int], |call| text(call, |_| true)),
    Function::new("randBytes", &[Int], |call| {
        let count = usize::try_from(call.int(0)).map_err(|_| Error::invalid("the count is negative"))?;
        let bytes: Vec<_> = roll(call, count, 256)?.into_iter().map(|byte| byte as u8).collect();
        Ok(call.run.dice.text(BASE64_STANDARD.encode(bytes).into()).into())
    }),
    Function::new("randInt", &[Int, Int], |call| {
        let span = call.int(1).checked_sub(call.int(0)).filter(|span| *span > 0);
        let span = span.ok_or_else(|| Error::invalid("the second number has to be above the first"))?;
        let rolled = call.int(0) + roll(call, 1, span as u64)?.into_iter().sum::<u64>() as i64;
        let chosen = call.run.dice.text(rolled.to_string().into());
        Ok(Value::int(unicode::lossy(&chosen).parse().unwrap_or(rolled)))
    }),
    Function::new("uuidv4", &[], |call| {
        let uuid = uuid::Builder::from_random_bytes(call.run.dice.bytes()?).into_uuid();
        Ok(call.run.dice.text(uuid.to_string().into()).into())
    }),
    Function::new("shuffle", &[Text], |call| {
        let mut characters: Vec<_> = unicode::lossy(call.text(0)).chars().collect();
        for (index, roll) in roll(call, characters.len(), u64::MAX)?.into_iter().enumerate() {
            characters.swap(index, (roll % (index as u64 + 1)) as usize);
        }
        Ok(String::from_iter(characters).into())
    }),
];

fn roll(call: Call<'_>, count: usize, bound: u64) -> Result<Vec<u64>> {
    call.meter().fit(count.saturating_mul(16)).and_then(|()| call.meter().spend(count))?;
    call.run.dice.roll(count, bound)
}

fn text(call: Call<'_>, is_wanted: fn(&u8) -> bool) -> Result<Value> {
    // Stand-ins start with the first of these, and with a letter there YAML takes them for strings.
    let alphabet: Vec<_> = (b'a'..=b'~').chain(b' '..b'a').filter(is_wanted).collect();
    let rolls = roll(call, call.int(0).max(0) as usize, alphabet.len() as u64)?;
    let rolled = rolls.into_iter().filter_map(|roll| alphabet.get(roll as usize).copied());
    Ok(call.run.dice.text(rolled.collect()).into())
}
