//! A text as fixed parts with made-up spans between them, and finding those spans in another text.

use std::{cmp::Reverse, collections::BTreeSet, ops::Range, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use memchr::memmem;
use moorline_plan::Digest;
use regex::bytes::Regex;
use ring::digest::{SHA256, digest};

/// How a PEM block begins in Base64.
pub(super) const ENCODED_BLOCK: &str = "LS0tLS1CRUdJTi";
/// A shorter text is in many places by chance.
const SHORTEST: usize = 4;
/// So much of the text on either side of a span tells where it is.
const CONTEXT: usize = 256;
/// With more, the search would take too long, and the whole text counts as one.
const MAX_SPANS: usize = 256;
/// Beside letters and digits, these are within Base64, a date or a hash.
const JOINERS: &[u8] = b"+/=._-";

static BLOCK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(&format!(
        r"(?s-u)-----BEGIN [A-Z ]+-----.*?-----END [A-Z ]+-----|{ENCODED_BLOCK}[A-Za-z0-9+/]+=*"
    ))
    .ok()
});

/// What went into a span. Of two that touch, the later kind here is that of both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// The time, or a hash or a cipher over something made up, and perhaps over more.
    Derived,
    /// Nothing but chance.
    Random,
    /// A key or a certificate.
    Block,
}

pub(super) struct Span {
    pub(super) kind: Kind,
    pub(super) stand_in: Vec<u8>,
}

pub(super) struct Frame {
    /// One before each span, and one after the last.
    fixed: Vec<Vec<u8>>,
    pub(super) spans: Vec<Span>,
}

/// The random texts of a render in the forms that charts give them, the longest first.
pub(super) struct Spellings(Vec<Vec<u8>>);

impl Spellings {
    pub(super) fn of(texts: &[Vec<u8>]) -> Self {
        let forms = |text: &Vec<u8>| {
            let (encoded, hashed) = (BASE64_STANDARD.encode(text), hex::encode(digest(&SHA256, text)));
            [
                text.clone(),
                text.to_ascii_lowercase(),
                text.to_ascii_uppercase(),
                encoded.into(),
                hashed.into(),
            ]
        };
        let all: BTreeSet<_> = texts.iter().filter(|text| text.len() >= SHORTEST).flat_map(forms).collect();
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|text| Reverse(text.len()));
        Self(all)
    }

    /// Cuts a text into blocks, random texts, words and single other bytes.
    fn tokens<'t>(&self, text: &'t [u8]) -> Vec<(Kind, &'t [u8])> {
        let mut blocks = blocks(text).into_iter().peekable();
        let (mut tokens, mut at, mut word) = (Vec::new(), 0, 0);
        while let Some(rest @ [byte, ..]) = text.get(at..) {
            while blocks.next_if(|block| block.start < at).is_some() {}
            let block = blocks.next_if(|block| block.start == at).map(|block| (Kind::Block, block.len()));
            let random = || self.0.iter().find(|it| rest.starts_with(it)).map(|it| (Kind::Random, it.len()));
            let mark =
                || (!byte.is_ascii_alphanumeric() && !JOINERS.contains(byte)).then_some((Kind::Derived, 1));
            let Some((kind, length)) = block.or_else(random).or_else(mark) else {
                at += 1;
                continue;
            };
            tokens.extend((word < at).then(|| (Kind::Derived, &text[word..at])));
            tokens.push((kind, &rest[..length]));
            at += length;
            word = at;
        }
        tokens.extend((word < at).then(|| (Kind::Derived, &text[word..])));
        tokens
    }
}

impl Frame {
    /// Of the same text with two different sets of stand-ins.
    pub(super) fn of([one, other]: [&[u8]; 2], spellings: &[Spellings; 2]) -> Self {
        let (ours, theirs) = (spellings[0].tokens(one), spellings[1].tokens(other));
        let mut frame = Self { fixed: vec![Vec::new()], spans: Vec::new() };
        if ours.len() == theirs.len() {
            for ((kind, ours), (_, theirs)) in ours.iter().zip(&theirs) {
                frame.add(*kind, ours, theirs, &spellings[0]);
            }
        } else {
            let start = common(ours.iter(), theirs.iter());
            let end = ours.len() - common(ours[start..].iter().rev(), theirs[start..].iter().rev());
            let joined =
                |tokens: &[(Kind, &[u8])]| Vec::from_iter(tokens.iter().flat_map(|(_, text)| *text).copied());
            frame.add_fixed(&joined(&ours[..start]));
            frame.add_span(
                ours[start..end].iter().map(|(kind, _)| *kind).max().unwrap_or(Kind::Derived),
                &joined(&ours[start..end]),
            );
            frame.add_fixed(&joined(&ours[end..]));
        }
        if frame.spans.len() > MAX_SPANS
            || frame.spans.len() == 1 && frame.fixed.concat().trim_ascii().is_empty()
        {
            let kind = frame.spans.iter().map(|span| span.kind).max().unwrap_or(Kind::Derived);
            return Self::whole(kind, one);
        }
        frame
    }

    /// A frame that is one span.
    pub(super) fn whole(kind: Kind, stand_in: &[u8]) -> Self {
        Self { fixed: vec![Vec::new(); 2], spans: vec![Span { kind, stand_in: stand_in.to_vec() }] }
    }

    fn add(&mut self, kind: Kind, ours: &[u8], theirs: &[u8], spellings: &Spellings) {
        if ours == theirs {
            return self.add_fixed(ours);
        }
        if kind != Kind::Derived {
            return self.add_span(kind, ours);
        }
        // Two hashes can begin or end alike, so what is fixed reaches only to a joiner.
        let is_joiner = |byte: &u8| JOINERS.contains(byte);
        let start =
            ours[..common(ours.iter(), theirs.iter())].iter().rposition(is_joiner).map_or(0, |at| at + 1);
        let alike = ours.len() - common(ours[start..].iter().rev(), theirs[start..].iter().rev());
        let end = ours[alike..].iter().position(is_joiner).map_or(ours.len(), |at| alike + at);
        let span = &ours[start..end];
        let is_cut_from_random =
            span.len() >= SHORTEST && spellings.0.iter().any(|text| memmem::find(text, span).is_some());
        self.add_fixed(&ours[..start]);
        self.add_span(if is_cut_from_random { Kind::Random } else { Kind::Derived }, span);
        self.add_fixed(&ours[end..]);
    }

    fn add_fixed(&mut self, text: &[u8]) {
        self.fixed.last_mut().into_iter().for_each(|last| last.extend(text));
    }

    fn add_span(&mut self, kind: Kind, stand_in: &[u8]) {
        match self.spans.last_mut().filter(|_| self.fixed.last().is_some_and(Vec::is_empty)) {
            Some(touching) => {
                touching.kind = touching.kind.max(kind);
                touching.stand_in.extend(stand_in);
            }
            None => {
                self.spans.push(Span { kind, stand_in: stand_in.to_vec() });
                self.fixed.push(Vec::new());
            }
        }
    }

    /// The text with `filler` for each span.
    pub(super) fn filled(&self, filler: &[u8]) -> Vec<u8> {
        self.fixed.join(filler)
    }

    /// Of all that is not made up.
    pub(super) fn digest(&self) -> Digest {
        Digest::of_bytes(&self.filled(b"\0"))
    }

    /// Whether the span is the salt and hash of bcrypt.
    pub(super) fn is_bcrypt(&self, span: usize) -> bool {
        self.fixed[span].ends_with(b"$2a$10$")
    }

    /// Where each span is in `text`, whose fixed parts may be those of an earlier version of the frame.
    pub(super) fn find(&self, text: &[u8]) -> Vec<Option<Range<usize>>> {
        if self.spans.len() == 1 && self.fixed.iter().all(Vec::is_empty) {
            return vec![(!text.is_empty()).then_some(0..text.len())];
        }
        let mut candidates: Vec<_> =
            (0..self.spans.len()).flat_map(|span| self.candidates(span, text)).collect();
        candidates.sort_by_key(|(fit, span, place)| (Reverse(*fit), *span, place.start));
        let mut found = vec![None::<Range<usize>>; self.spans.len()];
        for (_, span, place) in candidates {
            let is_taken =
                || found.iter().flatten().any(|other| other.start < place.end && place.start < other.end);
            let is_fixed = || {
                place.len() >= SHORTEST
                    && self.fixed.iter().any(|it| memmem::find(it, &text[place.clone()]).is_some())
            };
            if found[span].is_none() && !is_taken() && !is_fixed() {
                found[span] = Some(place);
            }
        }
        found
    }

    /// The places that could be the span, each with how many bytes around it fit.
    fn candidates(&self, span: usize, text: &[u8]) -> Vec<(usize, usize, Range<usize>)> {
        let (left, right, Span { kind, stand_in }) =
            (&self.fixed[span], &self.fixed[span + 1], &self.spans[span]);
        let fit_left = |start: usize| common(left.iter().rev().take(CONTEXT), text[..start].iter().rev());
        let fit_right = |end: usize| common(right.iter().take(CONTEXT), text[end..].iter());
        let rated = |place: Range<usize>| {
            (
                fit_left(place.start) + fit_right(place.end) + usize::from(place.len() == stand_in.len()),
                span,
                place,
            )
        };
        if *kind == Kind::Block {
            return blocks(text).into_iter().map(rated).collect();
        }
        let rest_of_line = right.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let line_so_far =
            left.iter().rev().position(|byte| *byte == b'\n').unwrap_or(left.len()).clamp(1, CONTEXT);
        let blanks = |text: &[u8]| text.iter().any(u8::is_ascii_whitespace);
        let mut places = Vec::new();
        for start in (0..text.len()).filter(|start| *start == 0 || fit_left(*start) > 0) {
            // With the right length, one byte on either side is enough.
            let end = start + stand_in.len();
            if end == text.len() || end < text.len() && fit_right(end) > 0 {
                places.extend(
                    Some(start..end).filter(|place| !blanks(&text[place.clone()]) || blanks(stand_in)),
                );
            }
            // With another, the whole line has to fit.
            if fit_left(start) >= line_so_far || start == 0 && left.is_empty() {
                let line = text[start..].split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
                let length = if right.is_empty() {
                    Some(line.trim_ascii_end().len())
                } else {
                    memmem::find(line, rest_of_line)
                };
                places.extend(length.map(|length| start..start + length));
            }
        }
        places.into_iter().filter(|place| !place.is_empty()).map(rated).collect()
    }
}

fn blocks(text: &[u8]) -> Vec<Range<usize>> {
    // Few texts have any, and the pattern takes longer to compile than a chart to render.
    let may_have_one =
        ["-----BEGIN", ENCODED_BLOCK].iter().any(|start| memmem::find(text, start.as_bytes()).is_some());
    let pattern = may_have_one.then(|| BLOCK.as_ref()).flatten();
    pattern.into_iter().flat_map(|pattern| pattern.find_iter(text)).map(|block| block.range()).collect()
}

/// How many items two sequences have in common at their start.
pub(super) fn common<T: PartialEq>(one: impl Iterator<Item = T>, other: impl Iterator<Item = T>) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In a template, `%R` is a random text, `%H` a hash and `%B` a block.
    fn frame(template: &str) -> Frame {
        let sides = [("aXk3Pq", "0fa9c1", "AAAA"), ("bYl4Qr", "0b77e1", "BBBBBB")];
        let [one, other] = sides.map(|(random, hash, block)| {
            template
                .replace("%R", random)
                .replace("%H", hash)
                .replace("%B", &format!("-----BEGIN K-----\n{block}\n-----END K-----"))
        });
        Frame::of(
            [one.as_bytes(), other.as_bytes()],
            &sides.map(|(random, ..)| Spellings::of(&[random.into()])),
        )
    }

    #[test]
    fn a_frame_has_a_span_for_each_thing_that_is_made_up() {
        use Kind::{Block, Derived, Random};
        for (template, filled, kinds) in [
            ("db://app:%R@host/name", "db://app:*@host/name", &[Random][..]),
            ("key%R.%R", "key*.*", &[Random, Random]),
            ("sum=v1-%H.txt", "sum=v1-*.txt", &[Derived]),
            ("%H%R", "*", &[Random]),
            ("%B\n", "*", &[Block]),
            ("a: %B\nb: %H\n", "a: *\nb: *\n", &[Block, Derived]),
            ("nothing", "nothing", &[]),
        ] {
            let frame = frame(template);
            assert_eq!(frame.filled(b"*"), filled.as_bytes(), "{template}");
            assert_eq!(Vec::from_iter(frame.spans.iter().map(|span| span.kind)), kinds, "{template}");
        }
    }

    #[test]
    fn a_span_is_found_although_the_text_around_it_has_changed() {
        for (template, live, expected) in [
            ("db://new:%R@there", "db://old:s3cret@here", &["s3cret"][..]),
            ("user=a\npass=%R\n", "user=a\npass=much-longer\n", &["much-longer"]),
            ("a=%R\nb=%R\n", "b=second\na=first1\n", &["first1", "second"]),
            ("new=%R\nold=%R\n", "old=keeper\n", &["", "keeper"]),
            ("host: server\npass: %R\n", "host: server\n", &[""]),
            (
                "ann:\n  pw: %R\nbob:\n  pw: %R\n",
                "bob:\n  pw: ofbob1\nann:\n  pw: ofann1\n",
                &["ofann1", "ofbob1"],
            ),
            ("Bearer %R", "s3cret", &["s3cret"]),
            ("%R", "anything at all", &["anything at all"]),
            ("%R", "", &[""]),
        ] {
            let found = frame(template).find(live.as_bytes());
            let found = Vec::from_iter(found.into_iter().map(|place| place.map_or("", |place| &live[place])));
            assert_eq!(found, expected, "{template}");
        }
    }

    #[test]
    fn the_spans_of_any_frame_are_found_in_what_it_makes() {
        const FIXED: [&str; 8] = ["\n", ": ", "@host", "key=", "\"", ", ", "é", "\n  password: "];
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut template, mut live, mut values) = (String::new(), String::new(), Vec::new());
            for _ in 0..rng.usize(1..6) {
                let fixed = String::from_iter((0..rng.usize(1..4)).map(|_| FIXED[rng.usize(..FIXED.len())]));
                let value = String::from_iter((0..6).map(|_| rng.alphanumeric()));
                template += &format!("<{}{fixed}%R", values.len());
                live += &format!("<{}{fixed}{value}", values.len());
                values.push(value);
            }
            let found = frame(&template).find(live.as_bytes());
            assert_eq!(
                Vec::from_iter(found.into_iter().flatten().map(|place| &live[place])),
                values,
                "seed {seed}"
            );
        }
    }
}
