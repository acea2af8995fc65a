//! Keeping what belongs together in step: a value that is in two places, and certificates of one authority.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use moorline_manifest::{Object, Problem};
use x509_parser::{extensions::ParsedExtension, pem::parse_x509_pem};

use super::{
    frame::{ENCODED_BLOCK, Kind},
    keep::Field,
};

/// Shorter values can be equal by chance.
const SHORTEST: usize = 16;

/// One span, with the value that the last cast has for it.
struct Made {
    field: usize,
    span: usize,
    rolled: Vec<u8>,
    is_encoded: bool,
    /// For a certificate: the key of its authority.
    authority: Option<Vec<u8>>,
}

/// Changes what is kept of `fields` so that it agrees with what is new. Gives notices.
pub(super) fn keep_together(fields: &mut [Field], objects: &[Object]) -> Result<Vec<Problem>, Problem> {
    let (mut kept, mut new) = (Vec::new(), Vec::new());
    for (index, field) in fields.iter().enumerate() {
        for (span, text) in
            field.spans_in(objects).into_iter().enumerate().filter(|(_, text)| text.len() >= SHORTEST)
        {
            let (rolled, is_encoded) = (decoded(&text), text.starts_with(ENCODED_BLOCK.as_bytes()));
            let made = Made { field: index, span, authority: authority(&rolled), rolled, is_encoded };
            if field.kept[span].is_some() { &mut kept } else { &mut new }.push(made);
        }
    }
    let has_twin = |made: &Made, kept: &[Made]| {
        kept.iter().any(|twin| twin.rolled.trim_ascii() == made.rolled.trim_ascii())
    };
    for made in new.iter().filter(|made| made.authority.is_some()) {
        if has_twin(made, &kept) {
            continue;
        }
        // The authority's key is gone. What only trusts it can trust the new one, but what it has signed is in use.
        for relative in kept.extract_if(.., |other| other.authority == made.authority) {
            let [object, holder] = [made, &relative].map(|it| &objects[fields[it.field].object]);
            if holder.id().is_secret() {
                let message = format!(
                    "{} needs a new certificate from the authority of the one in {}, which the chart made up and cannot sign with again; delete that Secret to have all made anew, or give the chart certificates",
                    object.id(),
                    holder.id()
                );
                return Err(Problem::new(object.origin().clone(), message));
            }
            fields[relative.field].kept[relative.span] = None;
        }
    }

    let live = |made: &Made| fields[made.field].kept[made.span].as_deref().map(decoded);
    let twins: HashMap<_, _> =
        kept.iter().filter_map(|made| Some((made.rolled.trim_ascii(), live(made)?))).collect();
    for made in &new {
        let Some(live) = twins.get(made.rolled.trim_ascii()) else { continue };
        let value = [live.trim_ascii(), &made.rolled[made.rolled.trim_ascii_end().len()..]].concat();
        fields[made.field].kept[made.span] =
            Some(if made.is_encoded { BASE64_STANDARD.encode(value).into() } else { value });
    }

    let is_outdated = |made: &&Made| {
        let field = &fields[made.field];
        field.frame.spans[made.span].kind == Kind::Block && field.has_other_origin(made.span)
    };
    let notice = |made: &Made| {
        let (object, pointer) = (&objects[fields[made.field].object], &fields[made.field].pointer);
        let message = format!(
            "{} keeps the certificate in {pointer}, although the chart would now make another; delete it to get that",
            object.id()
        );
        Problem::new(object.origin().clone(), message)
    };
    Ok(kept.iter().filter(is_outdated).map(notice).collect())
}

fn decoded(text: &[u8]) -> Vec<u8> {
    let encoded = Some(text).filter(|text| text.starts_with(ENCODED_BLOCK.as_bytes()));
    encoded.and_then(|text| BASE64_STANDARD.decode(text.trim_ascii()).ok()).unwrap_or_else(|| text.to_vec())
}

/// The identifier of the key that signed a certificate. One that signed itself names only its own.
fn authority(block: &[u8]) -> Option<Vec<u8>> {
    // It may be indented within a file.
    let lines: Vec<_> = block.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).collect();
    let (_, pem) = parse_x509_pem(&lines.join(&b'\n')).ok()?;
    let (mut own, mut signer) = (None, None);
    for extension in pem.parse_x509().ok()?.extensions() {
        match extension.parsed_extension() {
            ParsedExtension::SubjectKeyIdentifier(key) => own = Some(key.0.to_vec()),
            ParsedExtension::AuthorityKeyIdentifier(it) => {
                signer = it.key_identifier.as_ref().map(|key| key.0.to_vec())
            }
            _ => {}
        }
    }
    signer.or(own)
}
